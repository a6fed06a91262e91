extension UTF8 {
  package static let byteOrderMark: [UInt8] = [0xef, 0xbb, 0xbf]
}

// Text that may be secret stays in bytes, since a `String` cannot be wiped.
extension UInt8 {
  package var isWhiteSpace: Bool { self == 0x20 || (self >= 0x09 && self <= 0x0d) }

  package var lowercased: UInt8 { self >= 0x41 && self <= 0x5a ? self + 0x20 : self }
}
