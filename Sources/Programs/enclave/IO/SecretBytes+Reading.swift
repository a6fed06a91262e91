import EnclaveCrypto

extension SecretBytes {
  /// Reads as from a file: takes off as much as fits `buffer`, and returns how much that was.
  mutating func moveStart(into buffer: UnsafeMutableRawBufferPointer) -> Int {
    let piece = prefix(buffer.count)
    piece.withUnsafeBytes { buffer.copyMemory(from: $0) }
    self = dropFirst(piece.count)
    return piece.count
  }
}
