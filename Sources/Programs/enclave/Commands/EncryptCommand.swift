import EnclaveCommandLine
import FoundationEssentials
import TPMEnclave

enum EncryptCommand {
  static let command: Command = Command(
    "encrypt", "Encrypt to a key, as Apple's SecKeyCreateEncryptedData does.",
    details: """
      It needs no TPM, and takes up to 256 MiB. Anyone can encrypt to a public key, so this proves no sender. The \
      result is a 65-byte ephemeral key, the ciphertext and a 16-byte tag. -k refuses a key that can only sign.
      The algorithms are eciesEncryption{Standard,Cofactor} followed by X963SHA{1,224,256,384,512}AESGCM or \
      VariableIVX963SHA{224,256,384,512}AESGCM, in any letter case, with or without the prefix kSecKeyAlgorithm.
      """,
    parameters: [.key, .publicKey, .input, algorithm, .encoding, .output, .force],
    rules: [.exactlyOne([.key, .publicKey])],
    examples: [
      .init("Encrypt to a key of yours", "enclave encrypt -k release notes.txt -o notes.enc"),
      .init("Encrypt to someone else's", "enclave encrypt --public-key release.pub --encoding base64 notes.txt"),
    ],
    action: run)

  private static let algorithm: Parameter = .algorithm("The default is \(ECIESAlgorithm.default).")

  private static func run(_ arguments: Arguments) throws {
    let algorithm = try arguments.algorithm(algorithm) ?? .default
    let output = try Output(arguments)
    let encoding = try output.encoding(arguments)
    // A key that only signs could never open the result.
    let key = try arguments.has(.key) ? arguments.key(for: .agree).publicKey : arguments.publicKeyFile()
    let plaintext = try Input(arguments[.input]).readSecret(
      limit: ECIESMessage.maximumPlaintextLength, tooLarge: ECIESMessage.tooLarge)
    let ciphertext = try Progress.announcing("Encrypting", length: plaintext.count) {
      try plaintext.withUnsafeBytes { try key.encrypt($0, algorithm: algorithm) }
    }
    try output.finish(ciphertext, as: encoding)
  }
}
