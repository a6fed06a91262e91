import EnclaveCommandLine
import TPMEnclave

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
      .key.required, .publicKey.required, raw, kdf, length, info, salt, .hash, .encoding, .output, .force,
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
