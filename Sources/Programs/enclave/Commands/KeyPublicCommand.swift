import EnclaveAgePlugin
import EnclaveCoding
import EnclaveCommandLine
import TPMEnclave

enum KeyPublicCommand {
  private enum Format: String, CaseIterable {
    case pem, der, x963, compressed, jwk, ssh, age
  }

  static let command: Command = Command(
    "public", "Write a key's public half.",
    details: """
      It needs no TPM. Apple's SecKeyCreateWithData takes x963.
      der is a SubjectPublicKeyInfo of 91 bytes, x963 the uncompressed point of 65, and compressed has 33. A JWK has \
      the thumbprint as 'kid', and an SSH line the key's name and notes as its comment. age is a recipient for age 1.3 \
      or later, and exits 2 for a key that only signs.
      """,
    parameters: [KeyCommand.name, format, encoding, .output, .force],
    examples: [
      .init("Save it as PEM, for OpenSSL", "enclave key public release -o release.pub"),
      .init("Show it as an iOS app wants it", "enclave key public release --format x963 --encoding base64"),
    ],
    action: run)

  private static let format: Parameter = .flag(
    "--format", value: "FORMAT", "The key's form. The default is pem.", completion: .cases(of: Format.self))
  private static let encoding: Parameter = .encoding("It applies to der, x963 and compressed; the default is binary.")

  private static func run(_ arguments: Arguments) throws {
    let format = try arguments.choice(format, Format.init) ?? .pem
    let encoding = try arguments.choice(encoding, TextEncoding.init)
    if encoding != nil && [.pem, .jwk, .ssh, .age].contains(format) {
      throw arguments.path.usageError("--encoding needs --format der, x963 or compressed: \(format.rawValue) is text.")
    }
    let output = try Output(arguments)
    let key = try arguments.enclave().keys.load(arguments.value(of: KeyCommand.name))
    let publicKey = key.publicKey
    switch format {
    case .pem: try output.finish(line: publicKey.pemRepresentation)
    case .jwk: try output.finish(line: publicKey.namedJWK())
    case .ssh: try output.finish(line: "\(publicKey.openSSHRepresentation) \(key.nameWithCaveats)")
    case .age:
      // Nothing could open what was encrypted to a key that only signs.
      try key.require(.agree)
      try output.finish(line: publicKey.ageRecipient)
    case .der: try output.finish(publicKey.derRepresentation, as: encoding ?? .binary)
    case .x963: try output.finish(publicKey.x963Representation, as: encoding ?? .binary)
    case .compressed: try output.finish(publicKey.compressedRepresentation, as: encoding ?? .binary)
    }
  }
}

extension P256PublicKey {
  /// With the `kid` that tokens carry, by which a server picks the key from a set.
  fileprivate func namedJWK() throws -> String {
    var jwk = try JSONObject(parsing: Array(jwkRepresentation.utf8))
    jwk.fillIn("kid", .string(thumbprint))
    return String(decoding: jwk.text, as: UTF8.self)
  }
}
