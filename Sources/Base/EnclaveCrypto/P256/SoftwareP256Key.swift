internal import CEnclaveCrypto
import FoundationEssentials

/// A private key in ordinary memory: one that is used once, the presence service's, or a fixed one for tests.
package struct SoftwareP256Key: Sendable {
  private static let width: Int = 32

  /// Big-endian, in 32 bytes.
  package let scalar: SecretBytes
  package let publicKey: P256PublicKey

  package init() throws {
    try self.init(
      scalar: SecretBytes(count: Self.width) { try require(enclave_p256_generate($0.baseAddress), to: "make a key") })
  }

  /// Takes a scalar with or without its leading zeros.
  package init(scalar: SecretBytes) throws {
    let padded = SecretBytes(count: max(0, Self.width - scalar.count)) { _ in } + scalar
    var point = [UInt8](repeating: 0, count: P256PublicKey.pointLength)
    guard padded.count == Self.width, padded.withUnsafeBytes({ enclave_p256_public_point($0.baseAddress, &point) })
    else {
      throw EnclaveError(
        .malformedInput, "The scalar is not a P-256 private key.",
        hint: "Give 32 big-endian bytes, above zero and below the order of the curve.")
    }
    self.scalar = padded
    self.publicKey = try P256PublicKey(point: point)
  }

  /// Reads PKCS#8 or SEC 1, in PEM or DER. No error quotes the file.
  package init(parsing file: SecretBytes) throws {
    let isDER = file.withUnsafeBytes { $0.first == 0x30 }
    var kind = EnclavePrivate.unknown
    let scalar = SecretBytes(count: Self.width) { scalar in
      kind = (isDER ? file : Self.withLineFeeds(file.asUTF8().text)).withUnsafeBytes {
        enclave_read_private_key(EnclaveBytes($0), scalar.baseAddress)
      }
    }
    switch kind {
    case .P256: try self.init(scalar: scalar)
    case .other: throw EnclaveError(.malformedInput, "The private key is not on P-256, which is the only curve.")
    case .encrypted:
      throw EnclaveError(
        .malformedInput, "The private key is encrypted.",
        hint: "Pipe it through `openssl pkey`, so that it stays off the disk.")
    case .unknown:
      throw EnclaveError(.malformedInput, "That is not a private key.", hint: "Give PKCS#8 or SEC 1, in PEM or DER.")
    }
  }

  /// libcrypto does not take a carriage return alone for the end of a line.
  private static func withLineFeeds(_ text: SecretBytes) -> SecretBytes {
    let (carriageReturn, lineFeed) = (UInt8(ascii: "\r"), UInt8(ascii: "\n"))
    return text.withUnsafeBytes { bytes in
      guard !bytes.contains(lineFeed) else { return text }
      return SecretBytes(count: bytes.count) {
        $0.copyBytes(from: bytes.lazy.map { $0 == carriageReturn ? lineFeed : $0 })
      }
    }
  }

  package func signature(forDigest digest: some DataProtocol) throws -> P256Signature {
    var raw = [UInt8](repeating: 0, count: 2 * Self.width)
    let isSigned = scalar.withUnsafeBytes { scalar in
      digest.withContiguousBytes { enclave_p256_sign(scalar.baseAddress, EnclaveBytes($0), &raw) }
    }
    try require(isSigned, to: "sign")
    return try P256Signature(rawRepresentation: raw).lowS
  }

  package func sharedSecret(with peer: P256PublicKey) throws -> P256SharedSecret {
    let secret = try SecretBytes(count: Self.width) { secret in
      let isAgreed = scalar.withUnsafeBytes { enclave_p256_agree($0.baseAddress, peer.point, secret.baseAddress) }
      try require(isAgreed, to: "agree on a secret")
    }
    return P256SharedSecret(secret)
  }
}

/// The result of ECDH: the 32 bytes of a point's x. It is not uniformly random, so derive keys from it.
public struct P256SharedSecret: Sendable, Equatable, ContiguousBytes {
  package let bytes: SecretBytes

  package init(_ bytes: SecretBytes) { self.bytes = bytes }

  /// Lends the bytes to `body`, which must not keep the pointer.
  public func withUnsafeBytes<Result>(_ body: (UnsafeRawBufferPointer) throws -> Result) rethrows -> Result {
    try bytes.withUnsafeBytes(body)
  }

  /// Derives a key of up to 1 MiB with the KDF of ANSI X9.63.
  public func x963DerivedSymmetricKey(
    using hash: HashAlgorithm, sharedInfo: some DataProtocol, outputByteCount: Int
  ) throws -> SecretBytes {
    try KeyDerivation.x963(hash, secret: bytes, sharedInfo: sharedInfo, count: outputByteCount)
  }

  /// Derives a key of up to 255 digests with HKDF (RFC 5869). `sharedInfo` may have up to 1,024 bytes.
  public func hkdfDerivedSymmetricKey(
    using hash: HashAlgorithm, salt: some DataProtocol, sharedInfo: some DataProtocol, outputByteCount: Int
  ) throws -> SecretBytes {
    try KeyDerivation.hkdf(hash, secret: bytes, salt: salt, sharedInfo: sharedInfo, count: outputByteCount)
  }
}
