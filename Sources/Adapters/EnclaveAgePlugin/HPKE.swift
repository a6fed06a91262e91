import EnclaveCoding
import EnclaveCrypto
import FoundationEssentials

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
