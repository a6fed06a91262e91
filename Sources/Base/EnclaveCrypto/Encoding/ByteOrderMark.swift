/// A mark that Windows editors and PowerShell put before text.
///
/// This file is all that knows of such marks and of UTF-16, and it is kept only for the inputs that release 1 took in
/// those forms. A new input is UTF-8, and is read by one library call: `String(validating:as:)`.
package enum ByteOrderMark: CaseIterable {
  case utf8
  case utf16LittleEndian
  case utf16BigEndian

  package init?(startOf text: some Collection<UInt8>) {
    guard let mark = Self.allCases.first(where: { text.starts(with: $0.bytes) }) else { return nil }
    self = mark
  }

  package var bytes: [UInt8] {
    switch self {
    case .utf8: [0xef, 0xbb, 0xbf]
    case .utf16LittleEndian: [0xff, 0xfe]
    case .utf16BigEndian: [0xfe, 0xff]
    }
  }

  /// Writes as UTF-8 the text that followed this mark. `output` needs room for `text` and half as much again.
  ///
  /// Half a surrogate pair becomes U+FFFD and half a code unit is dropped, and either counts as damage. UTF-8 is copied
  /// unchecked, since a passcode may be any bytes. What comes out feeds authValues, so it can never change.
  package func convert(_ text: UnsafeRawBufferPointer, into output: UnsafeMutableRawBufferPointer) -> (
    count: Int, isDamaged: Bool
  ) {
    guard self != .utf8 else {
      output.copyMemory(from: text)
      return (text.count, false)
    }
    let units = stride(from: 0, to: text.count - 1, by: 2).lazy.map { offset in
      let unit = text.loadUnaligned(fromByteOffset: offset, as: UInt16.self)
      return self == .utf16BigEndian ? UInt16(bigEndian: unit) : UInt16(littleEndian: unit)
    }
    var count = 0
    let hasLoneSurrogate = transcode(units.makeIterator(), from: UTF16.self, to: UTF8.self, stoppingOnError: false) {
      output[count] = $0
      count += 1
    }
    return (count, hasLoneSurrogate || !text.count.isMultiple(of: 2))
  }
}

extension SecretBytes {
  /// The text as UTF-8, less its byte-order mark. Without a mark, the bytes stay as they are.
  package func asUTF8() -> (text: SecretBytes, isDamaged: Bool) {
    withUnsafeBytes { bytes in
      guard let mark = ByteOrderMark(startOf: bytes) else { return (self, false) }
      let body = UnsafeRawBufferPointer(rebasing: bytes.dropFirst(mark.bytes.count))
      var isDamaged = false
      let text = SecretBytes(capacity: body.count + body.count / 2) { output in
        let result = mark.convert(body, into: output)
        isDamaged = result.isDamaged
        return result.count
      }
      return (text, isDamaged)
    }
  }
}

extension Collection<UInt8> {
  /// For a single line, where release 1 took this mark but not UTF-16.
  package var withoutUTF8Mark: SubSequence {
    dropFirst(ByteOrderMark(startOf: self) == .utf8 ? ByteOrderMark.utf8.bytes.count : 0)
  }
}
