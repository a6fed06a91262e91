import EnclaveCrypto
import Glibc

/// Input that can be looked at before it is taken. It holds ciphertext alone.
final class Source {
  enum Line {
    /// Without its LF.
    case whole([UInt8])
    /// What was left when the input ended.
    case unfinished([UInt8])
    case tooLong
  }

  private let read: ByteReader
  private let buffer: Buffer = Buffer(capacity: 256 << 10)
  private var offset: Int = 0
  private var hasEnded: Bool = false

  init(_ read: @escaping ByteReader) { self.read = read }

  /// All that is at hand, which is at least `count` bytes unless the input ends first. Valid until the next call.
  func peek(_ count: Int) throws -> UnsafeRawBufferPointer {
    while buffer.count - offset < count, !hasEnded {
      buffer.removeFirst(offset)
      offset = 0
      hasEnded = try buffer.append(read) == 0
    }
    return buffer.bytes.after(offset)
  }

  /// Takes bytes that `peek` has shown.
  func skip(_ count: Int) { offset += count }

  func starts(with prefix: some Collection<UInt8>) throws -> Bool { try peek(prefix.count).starts(with: prefix) }

  /// The limit counts the LF.
  func line(limit: Int) throws -> Line {
    var line: [UInt8] = []
    while line.count < limit {
      let bytes = try peek(1).first(limit - line.count)
      guard let start = bytes.baseAddress, bytes.count > 0 else { return .unfinished(line) }
      let end = memchr(start, 0x0a, bytes.count).map { UnsafeRawPointer($0) - start }
      line.append(contentsOf: bytes.first(end ?? bytes.count))
      skip(end.map { $0 + 1 } ?? bytes.count)
      if end != nil { return .whole(line) }
    }
    return .tooLong
  }

  /// Reads until `destination` is full or the input ends. What was not at hand goes straight there.
  func fill(_ destination: Buffer) throws {
    skip(try destination.append(copying: peek(0)))
    while destination.room > 0, !hasEnded { hasEnded = try destination.append(read) == 0 }
  }

  /// The input as UTF-8, less `mark`, which it starts with. Armor is ASCII, so no character of it spans two pieces.
  func converted(after mark: ByteOrderMark) -> Source {
    skip(mark.bytes.count)
    guard mark != .utf8 else { return self }
    return Source { [self] output in
      let available = try peek(2)
      guard available.count != 1 else { throw EnclaveError.badArmor("it ends in the middle of a UTF-16 character") }
      let units = available.first(2 * min(available.count / 2, output.count / 3))
      defer { skip(units.count) }
      return mark.convert(units, into: output).count
    }
  }
}

/// Fills some of a buffer and returns the count, which is 0 only at the end.
package typealias ByteReader = (UnsafeMutableRawBufferPointer) throws -> Int
/// Takes all of a buffer, and does not keep the pointer.
package typealias ByteWriter = (UnsafeRawBufferPointer) throws -> Void

/// Memory that is filled from the front. Only what was used is touched or wiped, so a small file pays for few pages.
final class Buffer {
  private let memory: UnsafeMutableRawBufferPointer
  private let isSecret: Bool
  private var mostUsed: Int = 0
  private(set) var count: Int = 0

  init(capacity: Int, isSecret: Bool = false) {
    memory = .allocate(byteCount: capacity, alignment: 64)
    self.isSecret = isSecret
  }

  deinit {
    if isSecret { SecretBytes.wipe(memory.part(0..<mostUsed)) }
    memory.deallocate()
  }

  var bytes: UnsafeRawBufferPointer { UnsafeRawBufferPointer(memory.part(0..<count)) }
  var room: Int { memory.count - count }

  /// Lets `fill` write into the free space, and keeps as many bytes as it returns.
  @discardableResult
  func append(_ fill: ByteReader) throws -> Int {
    let usedBefore = mostUsed
    // There is no telling how far `fill` got if it throws.
    mostUsed = memory.count
    let added = try fill(memory.part(count..<memory.count))
    guard added >= 0, added <= room else {
      throw EnclaveError(.invalidArgument, "A reader returned a count that does not fit its buffer.")
    }
    count += added
    mostUsed = max(usedBefore, count)
    return added
  }

  /// Copies as much as fits, and returns that count.
  func append(copying source: UnsafeRawBufferPointer) throws -> Int { try append { $0.fill(from: source) } }

  func removeFirst(_ length: Int) {
    memory.copyMemory(from: bytes.after(length))
    count -= length
  }

  func removeAll() { count = 0 }

  /// Hands over the contents, if there are any, and forgets them.
  func drain(to write: ByteWriter) throws {
    guard count > 0 else { return }
    defer { count = 0 }
    try write(bytes)
  }
}

extension UnsafeRawBufferPointer {
  func first(_ length: Int) -> Self { Self(start: baseAddress, count: Swift.min(length, count)) }

  func after(_ length: Int) -> Self { Self(rebasing: self[Swift.min(length, count)..<count]) }
}

extension UnsafeMutableRawBufferPointer {
  func part(_ range: Range<Int>) -> Self { Self(rebasing: self[range]) }

  /// Copies as much as fits, and returns that count.
  func fill(from source: UnsafeRawBufferPointer) -> Int {
    copyMemory(from: source.first(count))
    return Swift.min(count, source.count)
  }
}
