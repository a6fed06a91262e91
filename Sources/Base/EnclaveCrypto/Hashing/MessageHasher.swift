internal import CEnclaveCrypto
import FoundationEssentials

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
    try require(enclave_hasher_finish(state, &digest), to: "finish a hash")
    return digest
  }
}
