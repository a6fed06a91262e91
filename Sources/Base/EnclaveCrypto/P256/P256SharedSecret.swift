import FoundationEssentials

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
