import EnclaveCrypto
import Glibc

/// Splits an input at each LF, handing a line over in pieces so that its length does not matter.
final class LineReader {
  let input: Input
  /// How many lines have been read to their end.
  private(set) var count: Int = 0
  private let progress: Progress?
  private let buffer: UnsafeMutableRawBufferPointer = .allocate(byteCount: Input.chunkLength, alignment: 1)
  private var unread: Range<Int> = 0..<0
  private var isInsideLine: Bool = false
  private var isAtEnd: Bool = false

  init(_ input: Input, progress: Progress? = nil) {
    self.input = input
    self.progress = progress
  }

  deinit { buffer.deallocate() }

  /// Gives `consume` the rest of a line, less its LF, and returns whether the line is now complete. That is false at
  /// the end of the input, and when `mayRead` forbids a read; a later call then carries on with the same line.
  func next(mayRead: () -> Bool = { true }, consume: (UnsafeRawBufferPointer) throws -> Void) throws -> Bool {
    while !isAtEnd {
      if unread.isEmpty {
        guard mayRead() else { return false }
        unread = 0..<(try input.read(into: buffer))
        isAtEnd = unread.isEmpty
        continue
      }
      let rest = UnsafeRawBufferPointer(rebasing: buffer[unread])
      let length = rest.offsetOfLineFeed
      try consume(UnsafeRawBufferPointer(rebasing: rest.prefix(length ?? rest.count)))
      let used = length.map { $0 + 1 } ?? rest.count
      unread = unread.dropFirst(used)
      progress?.advance(by: used)
      isInsideLine = true
      if length != nil { break }
    }
    guard isInsideLine else { return false }
    isInsideLine = false
    count += 1
    return true
  }
}

/// The digest of each line of an input.
struct LineDigests {
  let lines: LineReader
  private let hasher: MessageHasher

  init(_ lines: LineReader, hash: HashAlgorithm) throws {
    self.lines = lines
    hasher = try MessageHasher(hash)
  }

  func next(mayRead: () -> Bool = { true }) throws -> [UInt8]? {
    guard try lines.next(mayRead: mayRead, consume: { try hasher.update($0) }) else { return nil }
    return try hasher.finish()
  }
}

extension UnsafeRawBufferPointer {
  fileprivate var offsetOfLineFeed: Int? {
    guard let baseAddress, let found = memchr(baseAddress, 0x0a, count) else { return nil }
    return baseAddress.distance(to: UnsafeRawPointer(found))
  }
}
