import EnclaveCoding

/// What every file of a vault starts with: a label that ends in a zero byte, a version, and fields after their length.
struct FileHeading {
  static let record: FileHeading = FileHeading(label: FormatMark.vaultRecord)
  static let revision: FileHeading = FileHeading(label: FormatMark.vaultRevision)
  static let remembered: FileHeading = FileHeading(label: FormatMark.rememberedVault)
  private static let version: UInt8 = 1

  let label: String

  func encode(_ fields: Fields) throws -> [UInt8] {
    let body = try fields.encoded()
    return Array(label.utf8) + [0, Self.version] + Fields.bytes(of: UInt32(clamping: body.count)) + body
  }

  /// Returns the fields, and the bytes that the heading takes up.
  func decode(_ file: some Collection<UInt8>) throws -> (fields: Fields, bytes: [UInt8]) {
    let start = Array(label.utf8) + [0]
    guard file.starts(with: start), let version = file.dropFirst(start.count).first, version > 0 else {
      throw HashedFile.incomplete
    }
    try requireKnown(version: version, upTo: Self.version)
    let bodyStart = start.count + 5
    let length = bodyStart + Int(Fields.number(ArraySlice(file.dropFirst(start.count + 1).prefix(4))))
    guard length <= file.count else { throw HashedFile.incomplete }
    let bytes = Array(file.prefix(length))
    return (try Fields(decoding: bytes[bodyStart...]), bytes)
  }
}

extension Fields {
  /// A field that holds several identifiers of one length.
  mutating func take(_ tag: UInt8, each length: Int) throws -> [[UInt8]] {
    let bytes = try take(tag)
    guard bytes.count.isMultiple(of: length) else { throw Self.malformed }
    return stride(from: 0, to: bytes.count, by: length).map { Array(bytes[$0..<$0 + length]) }
  }
}
