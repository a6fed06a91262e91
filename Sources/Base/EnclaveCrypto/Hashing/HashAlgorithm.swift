internal import CEnclaveCrypto
import FoundationEssentials

/// A hash function, for signatures and key derivation. Later releases may add more.
public struct HashAlgorithm: Hashable, Sendable, CustomStringConvertible {
  /// The name as commands take it, such as `sha256`.
  public let description: String
  package let digestLength: Int
  let identifier: EnclaveHash

  private init(_ name: String, _ identifier: EnclaveHash, digestLength: Int) {
    self.description = name
    self.identifier = identifier
    self.digestLength = digestLength
  }

  /// SHA-1, for peers that have nothing better. Its collisions make it unfit for signatures.
  public static let sha1: HashAlgorithm = HashAlgorithm("sha1", .SHA1, digestLength: 20)
  /// SHA-224.
  public static let sha224: HashAlgorithm = HashAlgorithm("sha224", .SHA224, digestLength: 28)
  /// SHA-256, the usual partner of P-256.
  public static let sha256: HashAlgorithm = HashAlgorithm("sha256", .SHA256, digestLength: 32)
  /// SHA-384.
  public static let sha384: HashAlgorithm = HashAlgorithm("sha384", .SHA384, digestLength: 48)
  /// SHA-512.
  public static let sha512: HashAlgorithm = HashAlgorithm("sha512", .SHA512, digestLength: 64)

  package static let all: [HashAlgorithm] = [.sha1, .sha224, .sha256, .sha384, .sha512]

  /// Takes any letter case, with or without a dash.
  package init?(name: String) {
    let plain = name.lowercased().filter { $0 != "-" }
    guard let match = Self.all.first(where: { $0.description == plain }) else { return nil }
    self = match
  }

  package func hash(_ message: some DataProtocol) throws -> [UInt8] {
    let hasher = try MessageHasher(self)
    try hasher.update(message)
    return try hasher.finish()
  }

  /// For a digest that is as secret as its message.
  package func hash(secret: SecretBytes) throws -> SecretBytes {
    let hasher = try MessageHasher(self)
    try secret.withUnsafeBytes { try hasher.update($0) }
    return try SecretBytes(count: digestLength) { try hasher.finish(into: $0) }
  }
}

/// Hashes a message that arrives in pieces.
package final class MessageHasher {
  private let state: OpaquePointer
  private let digestLength: Int

  package init(_ algorithm: HashAlgorithm) throws {
    guard let state = enclave_hasher_new(algorithm.identifier) else { throw EnclaveError.libcrypto("start a hash") }
    self.state = state
    self.digestLength = algorithm.digestLength
  }

  deinit { enclave_hasher_free(state) }

  package func update(_ bytes: UnsafeRawBufferPointer) throws {
    try require(enclave_hasher_update(state, EnclaveBytes(bytes)), to: "hash a message")
  }

  package func update(_ bytes: some DataProtocol) throws {
    for region in bytes.regions { try region.withUnsafeBytes { try update($0) } }
  }

  /// Returns the digest, and starts a new message.
  package func finish() throws -> [UInt8] {
    var digest = [UInt8](repeating: 0, count: digestLength)
    try digest.withUnsafeMutableBytes { try finish(into: $0) }
    return digest
  }

  fileprivate func finish(into digest: UnsafeMutableRawBufferPointer) throws {
    try require(enclave_hasher_finish(state, digest.baseAddress), to: "finish a hash")
  }
}
