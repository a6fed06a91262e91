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

  static let byteOrderMark: [UInt8] = [0xef, 0xbb, 0xbf]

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

  /// The same input as ASCII if it is marked as UTF-16, or else nil.
  func narrowed() throws -> Source? {
    guard let wide = WideText(markedBy: try peek(WideText.markLength)) else { return nil }
    skip(WideText.markLength)
    return Source { [self] text in
      let units = try peek(2)
      guard units.count != 1 else { throw EnclaveError.badArmor("it ends in the middle of a UTF-16 character") }
      let count = wide.narrow(units, into: text)
      skip(2 * count)
      return count
    }
  }
}
