extension SecretBytes {
  /// The UTF-8 form of bytes that start with a UTF-16 byte-order mark, or nil if they are damaged. Others stay as they
  /// are. No `String` is made, since one cannot be wiped.
  package func convertingUTF16() -> SecretBytes? {
    withUnsafeBytes { bytes in
      let isBigEndian = bytes.starts(with: [0xFE, 0xFF])
      guard isBigEndian || bytes.starts(with: [0xFF, 0xFE]) else { return self }
      guard count.isMultiple(of: 2) else { return nil }
      let units = stride(from: 0, to: count, by: 2).lazy.map { offset in
        let unit = bytes.loadUnaligned(fromByteOffset: offset, as: UInt16.self)
        return isBigEndian ? UInt16(bigEndian: unit) : UInt16(littleEndian: unit)
      }
      var length = 0
      var isDamaged = false
      // A unit of two bytes becomes three at most.
      let converted = SecretBytes(count: count / 2 * 3) { output in
        isDamaged = transcode(units.makeIterator(), from: UTF16.self, to: UTF8.self, stoppingOnError: true) {
          output[length] = $0
          length += 1
        }
      }
      return isDamaged ? nil : converted.prefix(length)
    }
  }
}
