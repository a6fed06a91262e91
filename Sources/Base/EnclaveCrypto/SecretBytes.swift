// EnclaveCrypto: the cryptography that needs no TPM. It wraps libcrypto, reads and writes P-256 keys and signatures,
// and has the two types that every other module uses: SecretBytes and EnclaveError.

internal import CEnclaveCrypto
import FoundationEssentials

/// Bytes that never print, compare in constant time, and are wiped when the last copy goes away.
public struct SecretBytes: Sendable, ContiguousBytes {
  // Written only while it is being made, so sharing it between threads is safe.
  private final class Storage: @unchecked Sendable {
    let buffer: UnsafeMutableRawBufferPointer
    /// How much of `buffer` is in use.
    var count: Int
    /// Whether the pages past `count` are untouched, so that wiping them would only bring them into memory.
    private let isReserved: Bool
    private let isLocked: Bool

    init(count: Int) {
      let locked = Memory.reserveLocked(count)
      self.count = count
      isReserved = false
      isLocked = locked != nil
      buffer = locked.map { .init(start: $0, count: count) } ?? .allocate(byteCount: count, alignment: 16)
      buffer.initializeMemory(as: UInt8.self, repeating: 0)
    }

    init(reserving capacity: Int) throws {
      let locked = Memory.reserveLocked(capacity)
      let start = try locked ?? UnsafeMutableRawPointer(Memory.reserve(capacity))
      buffer = UnsafeMutableRawBufferPointer(start: start, count: capacity)
      isLocked = locked != nil
      count = 0
      isReserved = true
    }

    deinit {
      SecretBytes.wipe(isReserved ? used : buffer)
      if isReserved || isLocked { Memory.release(buffer.baseAddress) } else { buffer.deallocate() }
    }

    var used: UnsafeMutableRawBufferPointer { UnsafeMutableRawBufferPointer(rebasing: buffer.prefix(count)) }

    var unused: UnsafeMutableRawBufferPointer { UnsafeMutableRawBufferPointer(rebasing: buffer.dropFirst(count)) }

    func copy(withCapacity capacity: Int) throws -> Storage {
      let copy = try Storage(reserving: capacity)
      copy.buffer.copyMemory(from: UnsafeRawBufferPointer(used))
      copy.count = count
      return copy
    }
  }

  private let storage: Storage

  /// The number of bytes.
  public var count: Int { storage.count }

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
    try withExtendedLifetime(storage) {
      try body(UnsafeRawBufferPointer(start: storage.buffer.baseAddress, count: count))
    }
  }

  /// Makes `count` zero bytes, and lets `fill` write them in place.
  package init(count: Int, fill: (UnsafeMutableRawBufferPointer) throws -> Void) rethrows {
    storage = Storage(count: count)
    try fill(storage.buffer)
  }

  /// Lets `fill` write up to `capacity` bytes in place, and keeps as many as it returns.
  package init(capacity: Int, fill: (UnsafeMutableRawBufferPointer) throws -> Int) rethrows {
    storage = Storage(count: capacity)
    storage.count = min(try fill(storage.buffer), capacity)
  }

  /// For as many bytes as a user's input, so short memory is an error. `fill` has to write them all.
  package init(reserving count: Int, fill: (UnsafeMutableRawBufferPointer) throws -> Void) throws {
    storage = try Storage(reserving: count)
    storage.count = count
    try fill(storage.buffer)
  }

  /// Collects what `read` writes, until it returns zero or there are `limit` bytes. Short memory is an error.
  package init(upTo limit: Int, startingWithRoomFor room: Int, read: (UnsafeMutableRawBufferPointer) throws -> Int)
    throws
  {
    var collected = try Storage(reserving: min(max(room, 1), limit))
    while collected.count < limit {
      if collected.unused.isEmpty { collected = try collected.copy(withCapacity: min(2 * collected.count, limit)) }
      let count = try read(collected.unused)
      if count == 0 { break }
      collected.count += count
    }
    storage = collected
  }

  /// The same memory as `Data`, which is wiped once both are gone. Use only one of the two from then on.
  package func handedOver() -> Data {
    guard let start = storage.buffer.baseAddress else { return Data() }
    return Data(
      bytesNoCopy: start, count: count, deallocator: .custom { [storage] _, _ in withExtendedLifetime(storage) {} })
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

  /// Whether `text` is among the first `length` bytes.
  package func contains(_ text: String, within length: Int = .max) -> Bool {
    withUnsafeBytes { enclave_find(EnclaveBytes(start: $0.baseAddress, count: min(count, length)), 0, text) >= 0 }
  }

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

extension SecretBytes {
  /// Less one LF or CRLF at the end.
  package var withoutLineEnd: SecretBytes {
    withUnsafeBytes { bytes in
      guard bytes.last == UInt8(ascii: "\n") else { return self }
      return prefix(count - (bytes.dropLast().last == UInt8(ascii: "\r") ? 2 : 1))
    }
  }

  /// What `withoutLineEnd` turns back into this.
  package var keepingLineEnd: SecretBytes { withoutLineEnd.count == count ? self : self + SecretBytes("\n") }
}

extension SecretBytes {
  /// The text in Unicode's composed form, so that it is the same secret on every keyboard. Bytes that are not UTF-8
  /// stay as they are.
  package func normalizedToNFC() -> SecretBytes {
    guard withUnsafeBytes({ $0.contains { $0 >= 0x80 } }), let prepared = splittingTibetanVowels() else { return self }
    // Only a String can be normalised. This one is ours alone, so its memory can be wiped; the normaliser's own
    // buffer of a few characters cannot.
    var text = prepared.withUnsafeBytes { String(decoding: $0, as: UTF8.self) }
    defer { text.withUTF8 { Self.wipe(UnsafeMutableRawBufferPointer(mutating: UnsafeRawBufferPointer($0))) } }
    return SecretBytes(collecting: { text._withNFCCodeUnits($0) })
  }

  /// Swift's normaliser misplaces the marks around three vowels, which are not marks but decompose into marks.
  /// Splitting them first gives Unicode's result, which stays the same when Swift is put right. Nil if not UTF-8.
  private func splittingTibetanVowels() -> SecretBytes? {
    var isDamaged = false
    let split = SecretBytes(collecting: { emit in
      func encode(_ value: UInt32) { Unicode.Scalar(value)?.utf8.forEach(emit) }
      isDamaged = withUnsafeBytes { bytes in
        transcode(bytes.makeIterator(), from: UTF8.self, to: UTF32.self, stoppingOnError: true) { value in
          if value == 0x0F73 || value == 0x0F75 || value == 0x0F81 {
            encode(0x0F71)
            encode(value - 1)
          } else {
            encode(value)
          }
        }
      }
    })
    return isDamaged ? nil : split
  }

  /// Runs `produce` twice, to count its bytes and to keep them, so that no buffer has to grow and leave a copy behind.
  private init(collecting produce: ((UInt8) -> Void) -> Void) {
    var length = 0
    produce { _ in length += 1 }
    self.init(count: length) { output in
      var position = 0
      produce {
        output[position] = $0
        position += 1
      }
    }
  }
}
