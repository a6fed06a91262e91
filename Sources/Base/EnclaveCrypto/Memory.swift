internal import CEnclaveCrypto
import FoundationEssentials

/// Memory for whatever is as large as a user's input. Swift's own allocations trap when they fail, and these throw.
package enum Memory {
  /// Half of Linux's usual limit on locked memory. Only pages that are used take room.
  private static let lockedHeapLength: Int = 4 << 20
  /// Enough for any credential or key. What is larger only passes through, and would crowd those out.
  private static let longestLocked: Int = 8 << 10

  /// From now on, small secrets are kept in pages that are never swapped out. False if the system will not lock them.
  package static func lockSecrets() -> Bool { CRYPTO_secure_malloc_init(lockedHeapLength, 32) == 1 }

  /// Nil unless secrets are being locked, and this one fits. A quarter of the heap is left to libcrypto's own keys.
  static func reserveLocked(_ count: Int) -> UnsafeMutableRawPointer? {
    guard count <= longestLocked, CRYPTO_secure_malloc_initialized() == 1,
      CRYPTO_secure_used() < lockedHeapLength / 4 * 3
    else { return nil }
    return CRYPTO_secure_malloc(max(count, 1), nil, 0)
  }

  /// The pages take no room until they are written.
  static func reserve(_ count: Int) throws -> UnsafeMutablePointer<UInt8> {
    guard let start = CRYPTO_malloc(max(count, 1), nil, 0) else {
      throw EnclaveError.shortOfMemory("The system refused \(max(count >> 20, 1)) MiB of memory.")
    }
    return start.bindMemory(to: UInt8.self, capacity: count)
  }

  static func release(_ start: UnsafeMutableRawPointer?) { CRYPTO_secure_free(start, nil, 0) }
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
