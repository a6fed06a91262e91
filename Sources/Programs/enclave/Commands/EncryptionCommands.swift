import EnclaveAgePlugin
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
    parameters: [.key, .publicKey, .input, algorithm, .encoding, .output, .force, .agent],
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
    let plaintext = try arguments.secretInput().readSecret(
      limit: ECIESMessage.maximumPlaintextLength, tooLarge: ECIESMessage.tooLarge)
    let ciphertext = try Progress.announcing("Encrypting", length: plaintext.count) {
      try plaintext.withUnsafeBytes { try key.encrypt($0, algorithm: algorithm) }
    }
    try output.finish(ciphertext, as: encoding)
  }
}

enum DecryptCommand {
  static let command: Command = Command(
    "decrypt", "Decrypt what 'encrypt' or an Apple device encrypted.",
    details: """
      The input is binary, hex, base64 or base64url. Nothing is written unless the whole message is authentic, and a \
      file made with -o is readable by you alone. Without --algorithm, it does one ECDH in the TPM and uses whichever \
      variant's tag fits.
      """,
    parameters: [.key.required, .input, algorithm, .output, .force, .agent],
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

enum AgreeCommand {
  private enum Derivation: String, CaseIterable {
    case x963, hkdf
  }

  static let command: Command = Command(
    "agree", "Derive a secret shared with another key, by ECDH.",
    details: """
      The result is a secret, so a file made with -o is readable by you alone. --kdf needs --length, which may be up \
      to 255 digests: 8160 bytes with SHA-256.
      """,
    parameters: [
      .key.required, .publicKey.required, raw, kdf, length, info, salt, .hash, .encoding, .output, .force, .agent,
    ],
    rules: [.exactlyOne([raw, kdf]), .needs(kdf, length)] + [length, info, salt, .hash].map { .needs($0, kdf) },
    examples: [
      .init("Derive a 256-bit key", "enclave agree -k release --public-key peer.pub --kdf hkdf --length 32 -o aes.key")
    ],
    action: run)

  private static let raw: Parameter = .flag("--raw", "Write the 32-byte x coordinate, which is not fit to be a key.")
  private static let kdf: Parameter = .flag(
    "--kdf", value: "KDF", "The key derivation function.", completion: .cases(of: Derivation.self))
  private static let length: Parameter = .flag("--length", value: "N", "How many bytes to derive.")
  private static let info: Parameter = .flag("--info", value: "HEX", "The shared info. The default is none.")
  private static let salt: Parameter = .flag("--salt", value: "HEX", "HKDF's salt. The default is none.")

  /// HKDF's own limit (RFC 5869, section 2.3), which is ample for X9.63 too.
  private static let mostBlocks: Int = 255

  private static func run(_ arguments: Arguments) throws {
    let derive = try derivation(arguments)
    let output = try Output(arguments, isSecret: true)
    let encoding = try output.encoding(arguments)
    let key = try arguments.key(for: .agree)
    let shared = try key.blocking.sharedSecret(with: arguments.publicKeyFile(), context: arguments.context())
    try derive(shared).withUnsafeBytes { try output.finish($0, as: encoding) }
  }

  private static func derivation(_ arguments: Arguments) throws -> (P256SharedSecret) throws -> SecretBytes {
    let hash = try arguments.hash()
    guard let kdf = try arguments.choice(kdf, Derivation.init),
      let count = try arguments.integer(length, in: 1...mostBlocks * hash.digestLength)
    else { return { $0.bytes } }
    let info = try arguments.bytes(info) ?? []
    let salt = try arguments.bytes(salt)
    switch kdf {
    case .hkdf:
      return { try $0.hkdfDerivedSymmetricKey(using: hash, salt: salt ?? [], sharedInfo: info, outputByteCount: count) }
    case .x963:
      guard salt == nil else { throw arguments.path.usageError("--salt needs --kdf hkdf: X9.63 has no salt.") }
      return { try $0.x963DerivedSymmetricKey(using: hash, sharedInfo: info, outputByteCount: count) }
    }
  }
}

enum AgeCommand {
  static let command: Command = Command("age", "Decrypt age files with a key.", subcommands: [identity])

  private static let identity: Command = Command(
    "identity", "Write the identity file that 'age -d -i' takes.",
    details: """
      It needs no TPM. The file holds a copy of the key's file, so it is readable by you alone, and still works after \
      'key delete'. age needs age-plugin-enclave on the PATH. 'enclave key public NAME --format age' prints the \
      recipient, which a comment in the file names too. A key that only signs exits 2.
      """,
    parameters: [.key.required, .output, .force],
    examples: [.init("Save a key's identity", "enclave age identity -k release -o release.identity")],
    action: run)

  private static func run(_ arguments: Arguments) throws {
    let output = try Output(arguments, isSecret: true)
    let key = try arguments.key(for: .agree)
    try output.finish(line: key.ageIdentity())
    if arguments.has(.tpm), key.enclave.tpm != "simulator",
      (try? Enclave.open(tpm: nil, home: nil, mayBeAgent: false).tpm) != key.enclave.tpm
    {
      arguments.warn("An identity does not name its TPM.", hint: "Run age with ENCLAVE_TPM set to the value of --tpm.")
    }
  }
}
