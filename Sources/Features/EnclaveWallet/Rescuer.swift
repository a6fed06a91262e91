import EnclaveAge
import EnclaveCoding

/// One way into a wallet without its TPM: all that it takes to encrypt a file key for it.
enum Rescuer: Hashable, Sendable {
  case recoveryKey(X25519Recipient)
  /// An `age1tag1…` recipient, whose own age plugin decrypts.
  case plugin(P256PublicKey)
  /// The recipient is that of the token's secret, so only a rescue needs the token.
  case securityKey(X25519Recipient, SecurityKey.SecretName)

  static let most: Int = 16
  static let tooMany: EnclaveError = EnclaveError(.invalidArgument, "A wallet has at most \(most) ways of rescue.")
  private static let tokenStanzaType: String = "enclave-fido2-v1"

  func wrap(_ fileKey: SecretBytes) throws -> AgeStanza {
    switch self {
    case .recoveryKey(let recipient): return try recipient.wrap(fileKey)
    case .plugin(let key): return try TaggedStanza(wrapping: fileKey, to: key).stanza
    case .securityKey(let recipient, let name):
      let plain = try recipient.wrap(fileKey)
      return AgeStanza(type: Self.tokenStanzaType, arguments: plain.arguments, body: plain.body + name.encoded)
    }
  }

  static func kind(of stanza: AgeStanza) -> Wallet.RecoveryKind? {
    [X25519Recipient.stanzaType: .recoveryKey, TaggedStanza.type: .agePlugin, tokenStanzaType: .securityKey][
      stanza.type]
  }

  // MARK: Security keys

  init(adding token: SecurityKey) throws {
    let (name, secret) = try token.makeSecret()
    self = .securityKey(try Self.identity(from: secret).recipient, name)
  }

  static func unwrap(_ stanzas: [AgeStanza], with token: SecurityKey) throws -> (fileKey: SecretBytes, Rescuer) {
    let ours = stanzas.filter { $0.type == tokenStanzaType }.prefix(most)
    let (name, secret) = try token.secret(
      among: ours.map { try SecurityKey.SecretName(decoding: $0.body.dropFirst(FileKey.wrappedLength)) })
    let identity = try identity(from: secret)
    let plain = ours.map {
      AgeStanza(
        type: X25519Recipient.stanzaType, arguments: $0.arguments, body: Array($0.body.prefix(FileKey.wrappedLength)))
    }
    guard let fileKey = try identity.unwrap(plain) else {
      throw EnclaveError(
        .verificationFailed, "The security key is the right one, but its entry is damaged.",
        hint: "Try another copy of the file.")
    }
    return (fileKey, .securityKey(identity.recipient, name))
  }

  private static func identity(from secret: SecretBytes) throws -> X25519Identity {
    try X25519Identity(
      scalar: KeyDerivation.hkdf(
        .sha256, secret: secret, salt: [UInt8](), sharedInfo: Array(tokenStanzaType.utf8), count: 32))
  }

  // MARK: The list that a device key signs

  static func encode(_ list: [Rescuer]) throws -> [UInt8] {
    var fields = Fields()
    for (tag, rescuer) in zip(UInt8(0)..., list) {
      switch rescuer {
      case .recoveryKey(let recipient): fields.put(tag, [1] + recipient.bytes)
      case .plugin(let key): fields.put(tag, [2] + key.compressedRepresentation)
      case .securityKey(let recipient, let name): fields.put(tag, [3] + recipient.bytes + name.encoded)
      }
    }
    return try fields.encoded()
  }

  static func list(decoding bytes: [UInt8]) throws -> [Rescuer] {
    var fields = try Fields(decoding: bytes[...])
    let entries = (0..<UInt8(most)).compactMap { fields.takeIfPresent($0) }
    try fields.finish()
    return try entries.map { entry in
      let rest = entry.dropFirst()
      switch entry.first {
      case 1: return .recoveryKey(try X25519Recipient(bytes: Array(rest)))
      case 2: return .plugin(try P256PublicKey(compressedRepresentation: rest))
      case 3:
        return try .securityKey(X25519Recipient(bytes: Array(rest.prefix(32))), .init(decoding: rest.dropFirst(32)))
      default: throw Fields.malformed
      }
    }
  }
}

extension SecurityKey.SecretName {
  fileprivate var encoded: [UInt8] { [usesPIN ? 1 : 0] + salt + credential }

  fileprivate init(decoding bytes: ArraySlice<UInt8>) throws {
    let credential = bytes.dropFirst(1 + Self.saltLength)
    guard let flag = bytes.first, flag <= 1, (1...Self.longestCredential).contains(credential.count) else {
      throw EnclaveError(
        .malformedInput, "Its entry for a security key is malformed.", hint: "Try another copy of the file.")
    }
    self.init(credential: Array(credential), salt: Array(bytes.dropFirst().prefix(Self.saltLength)), usesPIN: flag == 1)
  }
}
