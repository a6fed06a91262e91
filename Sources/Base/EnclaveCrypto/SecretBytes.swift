internal import CEnclaveCrypto
import FoundationEssentials

/// Bytes that never print, compare in constant time, and are wiped when the last copy goes away.
public struct SecretBytes: Sendable, ContiguousBytes {
  // Written only while it is being made, so sharing it between threads is safe.
  private final class Storage: @unchecked Sendable {
    let buffer: UnsafeMutableRawBufferPointer

    init(count: Int) {
      buffer = .allocate(byteCount: count, alignment: 16)
      buffer.initializeMemory(as: UInt8.self, repeating: 0)
    }

    deinit {
      SecretBytes.wipe(buffer)
      buffer.deallocate()
    }
  }

  private let storage: Storage

  /// The number of bytes.
  public var count: Int { storage.buffer.count }

  /// Whether there are no bytes.
  public var isEmpty: Bool { count == 0 }

  /// Copies bytes. Wiping the original is up to the caller.
  public init(_ bytes: some DataProtocol) {
    self.init(count: bytes.count) { $0.copyBytes(from: bytes) }
  }

  /// Copies text as UTF-8. A `String` cannot be wiped, so prefer bytes where there is a choice.
  public init(_ text: String) {
    self.init(count: text.utf8.count) { $0.copyBytes(from: text.utf8) }
  }

  /// Lends the bytes to `body`, which must not keep the pointer.
  public func withUnsafeBytes<Result>(_ body: (UnsafeRawBufferPointer) throws -> Result) rethrows -> Result {
    try withExtendedLifetime(storage) { try body(UnsafeRawBufferPointer(storage.buffer)) }
  }

  /// Makes `count` zero bytes, and lets `fill` write them in place.
  package init(count: Int, fill: (UnsafeMutableRawBufferPointer) throws -> Void) rethrows {
    storage = Storage(count: count)
    try fill(storage.buffer)
  }

  package init(joining pieces: [SecretBytes]) {
    self.init(count: pieces.reduce(0) { $0 + $1.count }) { buffer in
      var rest = buffer[...]
      for piece in pieces {
        piece.withUnsafeBytes { UnsafeMutableRawBufferPointer(rebasing: rest).copyMemory(from: $0) }
        rest = rest.dropFirst(piece.count)
      }
    }
  }

  package static let empty: SecretBytes = SecretBytes(count: 0) { _ in }

  package static func random(count: Int) throws -> SecretBytes {
    try SecretBytes(count: count) { buffer in
      guard let length = Int32(exactly: count), RAND_priv_bytes(buffer.baseAddress, length) == 1 else {
        throw EnclaveError(.internalError, "The system's random number generator failed.")
      }
    }
  }

  /// Overwrites memory in a way that the optimiser cannot remove.
  package static func wipe(_ buffer: UnsafeMutableRawBufferPointer) {
    OPENSSL_cleanse(buffer.baseAddress, buffer.count)
  }

  package func prefix(_ length: Int) -> SecretBytes { withUnsafeBytes { SecretBytes($0.prefix(length)) } }

  package func dropFirst(_ length: Int) -> SecretBytes { withUnsafeBytes { SecretBytes($0.dropFirst(length)) } }

  package static func + (first: SecretBytes, second: SecretBytes) -> SecretBytes {
    SecretBytes(joining: [first, second])
  }
}

extension SecretBytes: Equatable {
  /// Compares in a time that depends on the length alone.
  public static func == (first: SecretBytes, second: SecretBytes) -> Bool {
    first.count == second.count
      && first.withUnsafeBytes { one in
        second.withUnsafeBytes { other in CRYPTO_memcmp(one.baseAddress, other.baseAddress, one.count) == 0 }
      }
  }
}

extension SecretBytes: CustomStringConvertible, CustomReflectable {
  /// A placeholder that says nothing of the content.
  public var description: String { "<secret>" }
  /// An empty mirror, so that `dump` and test frameworks show nothing either.
  public var customMirror: Mirror { Mirror(self, children: []) }
}

extension SecretBytes {
  /// Reads as from a file: takes off as much as fits `buffer`, and returns how much that was.
  package mutating func moveStart(into buffer: UnsafeMutableRawBufferPointer) -> Int {
    let piece = prefix(buffer.count)
    piece.withUnsafeBytes { buffer.copyMemory(from: $0) }
    self = dropFirst(piece.count)
    return piece.count
  }
}
