import EnclaveCommandLine
import FoundationEssentials
import TPMEnclave

enum DecryptCommand {
  static let command: Command = Command(
    "decrypt", "Decrypt what 'encrypt' or an Apple device encrypted.",
    details: """
      The input is binary, hex, base64 or base64url. Nothing is written unless the whole message is authentic, and a \
      file made with -o is readable by you alone. Without --algorithm, it does one ECDH in the TPM and uses whichever \
      variant's tag fits.
      """,
    parameters: [.key.required, .input, algorithm, .output, .force],
    examples: [.init("Decrypt a file", "enclave decrypt -k release notes.enc -o notes.out")],
    action: run)

  private static let algorithm: Parameter = .algorithm("The default is whichever fits.")

  private static func run(_ arguments: Arguments) throws {
    let algorithm = try arguments.algorithm(algorithm)
    let output = try Output(arguments, isSecret: true)
    let key = try arguments.key(for: .agree)
    let context = try arguments.context()
    let message = try read(Input(arguments[.input]))
    try output.finish(secret: key.blocking.decryptSecret(message, algorithm: algorithm, context: context))
  }

  private static func read(_ input: Input) throws -> ECIESMessage {
    let encoded = try input.readToEnd(
      limit: ECIESMessage.maximumEncodedLength, tooLarge: ECIESMessage.tooLarge)
    return try Progress.announcing("Decoding", length: encoded.count) { try ECIESMessage(parsing: encoded) }
  }
}
