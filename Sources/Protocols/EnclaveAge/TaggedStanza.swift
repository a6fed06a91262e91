import EnclaveCoding
import EnclaveCrypto
import FoundationEssentials

/// age's `p256tag` stanza. Its tag tells whom it is for, so a key is used only for a file that it can open.
package struct TaggedStanza {
  package static let type: String = "p256tag"

  package static let recipientFormat: Bech32 = Bech32(name: "age1tag")
  private static let label: [UInt8] = Array("age-encryption.org/p256tag".utf8)
  private static let tagLength: Int = 4
  private static let pointLength: Int = 65

  private let tag: [UInt8]
  private let point: [UInt8]
  private let body: [UInt8]

  package var stanza: AgeStanza {
    AgeStanza(type: Self.type, arguments: [tag, point].map(StrictBase64.encode), body: body)
  }

  package init(_ stanza: AgeStanza) throws {
    let values = stanza.arguments.map { StrictBase64.decode(Array($0.utf8)) ?? [] }
    guard values.map(\.count) == [Self.tagLength, Self.pointLength], stanza.body.count == FileKey.wrappedLength else {
      throw Self.damaged("must have a tag of 4 bytes, a point of 65 and a body of 32, in strict base64")
    }
    (tag, point, body) = (values[0], values[1], stanza.body)
  }

  package init(wrapping fileKey: SecretBytes, to recipient: P256PublicKey) throws {
    let ephemeral = try SoftwareP256Key()
    point = Array(ephemeral.publicKey.x963Representation)
    tag = try Self.tag(of: point, for: recipient)
    body = try HPKE(
      agreed: ephemeral.sharedSecret(with: recipient), ephemeral: ephemeral.publicKey, recipient: recipient,
      info: Self.label
    ).seal(fileKey)
  }

  /// The key of an `age1tag1…` recipient, or nil if that is not sound.
  package static func recipient(_ text: String) -> P256PublicKey? {
    recipientFormat.bytes(in: text).flatMap { try? P256PublicKey(compressedRepresentation: $0) }
  }

  package func isFor(_ recipient: P256PublicKey) throws -> Bool { try Self.tag(of: point, for: recipient) == tag }

  package func ephemeralKey() throws -> P256PublicKey {
    guard let key = try? P256PublicKey(x963Representation: point) else {
      throw Self.damaged("has a point that is not on P-256")
    }
    return key
  }

  /// `agreed` is what `recipient` shares with the ephemeral key.
  package func fileKey(agreed: P256SharedSecret, recipient: P256PublicKey) throws -> SecretBytes {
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

/// One message under RFC 9180's base mode, with DHKEM(P-256, HKDF-SHA256), HKDF-SHA256 and ChaCha20-Poly1305.
///
/// It starts from the result of ECDH, which is all that a TPM gives.
struct HPKE {
  private static let kemSuite: [UInt8] = Array("KEM".utf8) + [0, 0x10]
  private static let suite: [UInt8] = Array("HPKE".utf8) + [0, 0x10, 0, 1, 0, 3]
  private static let baseMode: [UInt8] = [0]
  private static let noSalt: SecretBytes = SecretBytes(count: HashAlgorithm.sha256.digestLength) { _ in }

  private let cipher: ChaCha20Poly1305
  private let nonce: [UInt8]

  init(agreed: P256SharedSecret, ephemeral: P256PublicKey, recipient: P256PublicKey, info: [UInt8]) throws {
    let shared = try Self.derive(
      "shared_secret", count: HashAlgorithm.sha256.digestLength, in: Self.kemSuite,
      from: SecretBytes(Self.label("eae_prk", in: Self.kemSuite)) + agreed.bytes, salt: Self.noSalt,
      context: Array(ephemeral.x963Representation + recipient.x963Representation))
    let context = try Self.baseMode + Self.hash("psk_id_hash", of: []) + Self.hash("info_hash", of: info)
    let schedule = { (name: String, count: Int) throws -> SecretBytes in
      try Self.derive(
        name, count: count, in: Self.suite, from: SecretBytes(Self.label("secret", in: Self.suite)), salt: shared,
        context: context)
    }
    cipher = try ChaCha20Poly1305(key: schedule("key", ChaCha20Poly1305.keyLength))
    nonce = try schedule("base_nonce", ChaCha20Poly1305.nonceLength).withUnsafeBytes { Array($0) }
  }

  func seal(_ plaintext: SecretBytes) throws -> [UInt8] { try cipher.seal(plaintext, nonce: nonce) }

  /// Nil if the message is forged.
  func open(_ sealed: [UInt8]) throws -> SecretBytes? { try cipher.open(sealed, nonce: nonce) }

  private static func label(_ name: String, in suite: [UInt8]) -> [UInt8] {
    Array("HPKE-v1".utf8) + suite + Array(name.utf8)
  }

  /// LabeledExtract, with no salt.
  private static func hash(_ name: String, of input: [UInt8]) throws -> [UInt8] {
    try KeyDerivation.hmac(.sha256, key: noSalt, message: label(name, in: suite) + input).withUnsafeBytes { Array($0) }
  }

  /// Extract from material that has its label already, then LabeledExpand.
  private static func derive(
    _ name: String, count: Int, in suite: [UInt8], from material: SecretBytes, salt: SecretBytes, context: [UInt8]
  ) throws -> SecretBytes {
    let info = Fields.bytes(of: UInt16(clamping: count)) + label(name, in: suite) + context
    return try salt.withUnsafeBytes {
      try KeyDerivation.hkdf(.sha256, secret: material, salt: $0, sharedInfo: info, count: count)
    }
  }
}
