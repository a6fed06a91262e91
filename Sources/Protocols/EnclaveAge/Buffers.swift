import EnclaveCrypto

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
