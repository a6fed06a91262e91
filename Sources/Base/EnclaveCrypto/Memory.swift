internal import CEnclaveCrypto
import FoundationEssentials

/// Memory for whatever is as large as a user's input. Swift's own allocations trap when they fail, and these throw.
enum Memory {
  /// The pages take no room until they are written.
  static func reserve(_ count: Int) throws -> UnsafeMutablePointer<UInt8> {
    guard let start = CRYPTO_malloc(max(count, 1), nil, 0) else {
      throw EnclaveError.shortOfMemory("The system refused \(max(count >> 20, 1)) MiB of memory.")
    }
    return start.bindMemory(to: UInt8.self, capacity: count)
  }

  static func release(_ start: UnsafeMutableRawPointer?) { CRYPTO_free(start, nil, 0) }
}

extension EnclaveError {
  package static func shortOfMemory(_ message: String = "The system refused more memory.") -> EnclaveError {
    EnclaveError(.unavailable, message, hint: "Free some memory, raise this process's limit, or use a larger machine.")
  }
}

extension Data {
  /// As `init(capacity:fill:)`, but short memory is an error.
  init?(reserving capacity: Int, fill: (UnsafeMutablePointer<UInt8>) throws -> Int?) throws {
    let start = try Memory.reserve(capacity)
    var isHandedOver = false
    defer { if !isHandedOver { Memory.release(start) } }
    guard let count = try fill(start) else { return nil }
    isHandedOver = true
    self.init(bytesNoCopy: start, count: count, deallocator: .custom { memory, _ in Memory.release(memory) })
  }
}
