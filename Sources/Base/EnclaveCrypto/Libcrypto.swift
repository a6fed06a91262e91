package import CEnclaveCrypto
import FoundationEssentials

/// Bytes for values that are not secret. A secret comes from `SecretBytes.random(count:)`.
package func randomBytes(count: Int) throws -> [UInt8] {
  guard count >= 0 else { throw EnclaveError(.invalidArgument, "A count of random bytes cannot be negative.") }
  var bytes = [UInt8](repeating: 0, count: count)
  try require(enclave_random(&bytes, count), to: "make random bytes")
  return bytes
}

/// Checks a call that no input should be able to make fail.
package func require(_ succeeded: Bool, to action: String) throws {
  guard succeeded else { throw EnclaveError.libcrypto(action) }
}

extension EnclaveError {
  package static func libcrypto(_ action: String) -> EnclaveError {
    EnclaveError(
      .internalError, "OpenSSL's libcrypto failed to \(action).",
      hint: "Check that memory is free, and that OpenSSL's configuration allows the algorithm.")
  }
}

extension EnclaveBytes {
  package init(_ buffer: UnsafeRawBufferPointer) {
    self.init(start: buffer.baseAddress, count: buffer.count)
  }
}

extension DataProtocol {
  /// Lends the bytes as one buffer. Only data that is in several pieces is copied, and that copy is wiped.
  package func withContiguousBytes<Result>(_ body: (UnsafeRawBufferPointer) throws -> Result) rethrows -> Result {
    if regions.count == 1, let region = regions.first { return try region.withUnsafeBytes(body) }
    return try SecretBytes(self).withUnsafeBytes(body)
  }
}

extension Data {
  /// Lets `fill` write into memory that nothing has touched yet. It returns the count of bytes written, or nil.
  init?(capacity: Int, fill: (UnsafeMutablePointer<UInt8>) throws -> Int?) rethrows {
    let start = UnsafeMutablePointer<UInt8>.allocate(capacity: Swift.max(capacity, 1))
    var isHandedOver = false
    defer { if !isHandedOver { start.deallocate() } }
    guard let count = try fill(start) else { return nil }
    isHandedOver = true
    self.init(bytesNoCopy: start, count: count, deallocator: .custom { memory, _ in memory.deallocate() })
  }
}
