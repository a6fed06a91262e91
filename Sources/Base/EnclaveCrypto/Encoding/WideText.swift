internal import CEnclaveCrypto

/// ASCII that was saved as UTF-16, as PowerShell does to whatever it redirects.
package struct WideText {
  package static let markLength: Int = 2

  private let isBigEndian: Bool

  /// Nil unless `bytes` starts with a UTF-16 byte-order mark.
  package init?(markedBy bytes: UnsafeRawBufferPointer) {
    isBigEndian = bytes.starts(with: [0xfe, 0xff])
    guard isBigEndian || bytes.starts(with: [0xff, 0xfe]) else { return nil }
  }

  /// Writes as many characters as fit, with a question mark for each that is not ASCII, and returns their count.
  package func narrow(_ units: UnsafeRawBufferPointer, into text: UnsafeMutableRawBufferPointer) -> Int {
    let count = min(units.count / 2, text.count)
    enclave_narrow_utf16(units.baseAddress, count, isBigEndian, text.baseAddress)
    return count
  }
}
