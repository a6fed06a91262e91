internal import CEnclaveCrypto
import FoundationEssentials

/// A point on NIST P-256 that is known to be valid. It verifies and encrypts with no TPM.
public struct P256PublicKey: Hashable, Sendable {
  static let pointLength: Int = 65
  static let compressedLength: Int = 33

  /// `04`, x, y.
  package let point: [UInt8]

  package var x: [UInt8] { Array(point[1...32]) }
  package var y: [UInt8] { Array(point[33...]) }

  /// Reads the 65 bytes `04`, x, y, which is what Apple's `SecKeyCopyExternalRepresentation` gives.
  public init(x963Representation: some DataProtocol) throws {
    try self.init(point: Self.bytes(x963Representation, of: "An X9.63", count: Self.pointLength))
  }

  /// Reads the 64 bytes x, y.
  public init(rawRepresentation: some DataProtocol) throws {
    try self.init(point: [0x04] + Self.bytes(rawRepresentation, of: "A raw", count: Self.pointLength - 1))
  }

  /// Reads the 33 bytes `02` or `03`, then x.
  public init(compressedRepresentation: some DataProtocol) throws {
    try self.init(point: Self.bytes(compressedRepresentation, of: "A compressed", count: Self.compressedLength))
  }

  /// Takes coordinates with or without their leading zeros.
  package init(x: [UInt8], y: [UInt8]) throws {
    guard let x = x.asP256Integer, let y = y.asP256Integer else { throw KeyRefusal.notCanonical }
    try self.init(point: [0x04] + x + y)
  }

  /// Validates a point in either form of SEC 1, 2.3.4. Every other initialiser ends here.
  init(point encoded: [UInt8]) throws {
    switch (encoded.first, encoded.count) {
    case (0x00, 1): throw KeyRefusal.infinity
    case (0x00, Self.pointLength), (0x04, Self.pointLength):
      if encoded.dropFirst().allSatisfy({ $0 == 0 }) { throw KeyRefusal.infinity }
      if encoded.first == 0x00 { throw KeyRefusal.notAPoint }
    case (0x02, Self.compressedLength), (0x03, Self.compressedLength): break
    default: throw KeyRefusal.notAPoint
    }
    var point = [UInt8](repeating: 0, count: Self.pointLength)
    switch encoded.withUnsafeBytes({ enclave_p256_read_point(EnclaveBytes($0), &point) }) {
    case .valid: self.point = point
    case .notCanonical: throw KeyRefusal.notCanonical
    case .offCurve: throw KeyRefusal.offCurve
    case .failed: throw EnclaveError.libcrypto("check a public key")
    }
  }

  private static func bytes(_ input: some DataProtocol, of form: String, count: Int) throws -> [UInt8] {
    guard input.count == count else {
      throw EnclaveError(
        .malformedInput, "\(form) P-256 public key has \(count) bytes, not \(input.count).",
        hint: "P256PublicKey(parsing:) reads a key in any form.")
    }
    return Array(input)
  }

  /// Whether the holder of the private key signed `message`. A high S is as good as a low one.
  public func isValidSignature(
    _ signature: P256Signature, for message: some DataProtocol, hash: HashAlgorithm = .sha256
  ) -> Bool {
    guard let digest = try? hash.hash(message) else { return false }
    return isValidSignature(signature, forDigest: digest)
  }

  /// Whether the holder of the private key signed `digest`, which you must have computed from the message yourself.
  public func isValidSignature(_ signature: P256Signature, forDigest digest: some DataProtocol) -> Bool {
    !digest.isEmpty && digest.withContiguousBytes { enclave_p256_verify(point, EnclaveBytes($0), signature.raw) }
  }
}

extension [UInt8] {
  /// This big-endian number in exactly 32 bytes, if it fits.
  var asP256Integer: [UInt8]? {
    let digits = drop { $0 == 0 }
    return digits.count <= 32 ? [UInt8](repeating: 0, count: 32 - digits.count) + digits : nil
  }
}

extension P256PublicKey {
  static let pemLabel: String = "PUBLIC KEY"

  /// All of a P-256 SubjectPublicKeyInfo (RFC 5480) that comes before the point. It never varies.
  private static let derPrefix: [UInt8] = [
    0x30, 0x59, 0x30, 0x13, 0x06, 0x07, 0x2a, 0x86, 0x48, 0xce, 0x3d, 0x02, 0x01,
    0x06, 0x08, 0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07, 0x03, 0x42, 0x00,
  ]

  /// The 65 bytes `04`, x, y, which is what Apple's `SecKeyCreateWithData` takes.
  public var x963Representation: Data { Data(point) }

  /// The 64 bytes x, y.
  public var rawRepresentation: Data { Data(point.dropFirst()) }

  /// The 33 bytes `02` or `03`, then x.
  public var compressedRepresentation: Data { Data([0x02 | point[64] & 1] + x) }

  /// A DER SubjectPublicKeyInfo.
  public var derRepresentation: Data { Data(Self.derPrefix + point) }

  /// A `PUBLIC KEY` block. As in CryptoKit, the last line has no line end.
  public var pemRepresentation: String {
    String(PEMBlock(label: Self.pemLabel, bytes: Self.derPrefix + point).text.dropLast())
  }

  /// A JSON Web Key with only the required members, in the canonical form of RFC 7638.
  public var jwkRepresentation: String {
    #"{"crv":"P-256","kty":"EC","x":"\#(TextEncoding.base64url.string(x))","y":"\#(TextEncoding.base64url.string(y))"}"#
  }

  /// A line for `authorized_keys`, with no comment and no line end.
  public var openSSHRepresentation: String { OpenSSHKey.line(for: self) }

  /// The SHA-256 JWK thumbprint of RFC 7638, in base64url: a stable name for the key.
  public var thumbprint: String {
    var digest = [UInt8](repeating: 0, count: HashAlgorithm.sha256.digestLength)
    Array(jwkRepresentation.utf8).withUnsafeBytes { enclave_sha256(EnclaveBytes($0), &digest) }
    return TextEncoding.base64url.string(digest)
  }
}

extension P256PublicKey: Codable {
  /// Reads one string, in any form of text that `init(parsing:)` takes.
  public init(from decoder: any Decoder) throws {
    let container = try decoder.singleValueContainer()
    let text = try container.decode(String.self)
    do { try self.init(parsing: Array(text.utf8)) } catch let error as EnclaveError {
      throw DecodingError.dataCorrupted(
        .init(codingPath: container.codingPath, debugDescription: error.message, underlyingError: error))
    }
  }

  /// Writes one string: `derRepresentation` in base64.
  public func encode(to encoder: any Encoder) throws {
    var container = encoder.singleValueContainer()
    try container.encode(TextEncoding.base64.string(Self.derPrefix + point))
  }
}
