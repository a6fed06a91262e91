import EnclaveAge
import EnclaveCrypto
import FoundationEssentials

/// age's `p256tag` stanza. Its tag tells whom it is for, so a key is used only for a file that it can open.
struct TaggedStanza {
  static let type: String = "p256tag"

  private static let label: [UInt8] = Array("age-encryption.org/p256tag".utf8)
  private static let tagLength: Int = 4
  private static let pointLength: Int = 65

  private let tag: [UInt8]
  private let point: [UInt8]
  private let body: [UInt8]

  var stanza: AgeStanza { AgeStanza(type: Self.type, arguments: [tag, point].map(StrictBase64.encode), body: body) }

  init(_ stanza: AgeStanza) throws {
    let values = stanza.arguments.map { StrictBase64.decode(Array($0.utf8)) ?? [] }
    guard values.map(\.count) == [Self.tagLength, Self.pointLength], stanza.body.count == FileKey.wrappedLength else {
      throw Self.damaged("must have a tag of 4 bytes, a point of 65 and a body of 32, in strict base64")
    }
    (tag, point, body) = (values[0], values[1], stanza.body)
  }

  init(wrapping fileKey: SecretBytes, to recipient: P256PublicKey) throws {
    let ephemeral = try SoftwareP256Key()
    point = Array(ephemeral.publicKey.x963Representation)
    tag = try Self.tag(of: point, for: recipient)
    body = try HPKE(
      agreed: ephemeral.sharedSecret(with: recipient), ephemeral: ephemeral.publicKey, recipient: recipient,
      info: Self.label
    ).seal(fileKey)
  }

  func isFor(_ recipient: P256PublicKey) throws -> Bool { try Self.tag(of: point, for: recipient) == tag }

  func ephemeralKey() throws -> P256PublicKey {
    guard let key = try? P256PublicKey(x963Representation: point) else {
      throw Self.damaged("has a point that is not on P-256")
    }
    return key
  }

  /// `agreed` is what `recipient` shares with the ephemeral key.
  func fileKey(agreed: P256SharedSecret, recipient: P256PublicKey) throws -> SecretBytes {
    let hpke = try HPKE(agreed: agreed, ephemeral: ephemeralKey(), recipient: recipient, info: Self.label)
    guard let fileKey = try hpke.open(body) else { throw Self.damaged("names this key, and does not decrypt") }
    return fileKey
  }

  private static func tag(of point: [UInt8], for recipient: P256PublicKey) throws -> [UInt8] {
    let name = try HashAlgorithm.sha256.hash(recipient.compressedRepresentation).prefix(tagLength)
    return try KeyDerivation.hmac(.sha256, key: SecretBytes(label), message: point + Array(name))
      .withUnsafeBytes { Array($0.prefix(tagLength)) }
  }

  private static func damaged(_ fault: String) -> EnclaveError {
    EnclaveError(
      .malformedInput, "The file's header is damaged: a p256tag stanza \(fault).",
      hint: "Try another copy of the file, or a backup.")
  }
}
