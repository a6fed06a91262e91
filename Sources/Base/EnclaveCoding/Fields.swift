import EnclaveCrypto

/// Numbered byte strings, the body of our binary records: each is a tag (1 byte), a length (2) and a value, with tags
/// strictly rising. So a record has one encoding, and a reader can tell that it has met a field that it does not know.
package struct Fields {
  private var values: [UInt8: [UInt8]] = [:]

  package init() {}

  package init(decoding bytes: ArraySlice<UInt8>) throws {
    var (rest, lastTag) = (bytes, -1)
    while let tag = rest.popFirst() {
      guard Int(tag) > lastTag, let high = rest.popFirst(), let low = rest.popFirst() else { throw Self.malformed }
      let length = Int(high) << 8 | Int(low)
      guard length <= rest.count else { throw Self.malformed }
      values[tag] = Array(rest.prefix(length))
      (rest, lastTag) = (rest.dropFirst(length), Int(tag))
    }
  }

  package func encoded() throws -> [UInt8] {
    try values.keys.sorted().flatMap { tag in
      let value = values[tag] ?? []
      guard let length = UInt16(exactly: value.count) else { throw Self.malformed }
      return [tag] + Self.bytes(of: length) + value
    }
  }

  package mutating func put(_ tag: UInt8, _ value: [UInt8]?) { values[tag] = value }

  package mutating func put(_ tag: UInt8, number: UInt32) { put(tag, Self.bytes(of: number)) }

  package mutating func takeIfPresent(_ tag: UInt8) -> [UInt8]? { values.removeValue(forKey: tag) }

  package mutating func take(_ tag: UInt8) throws -> [UInt8] {
    guard let value = takeIfPresent(tag) else { throw Self.malformed }
    return value
  }

  package mutating func take(_ tag: UInt8, length: Int) throws -> [UInt8] {
    let value = try take(tag)
    guard value.count == length else { throw Self.malformed }
    return value
  }

  package mutating func takeNumber(_ tag: UInt8) throws -> UInt32 { Self.number(try take(tag, length: 4)[...]) }

  package mutating func put(_ tag: UInt8, signed number: Int64) { put(tag, Self.bytes(of: number)) }

  package mutating func takeSigned(_ tag: UInt8) throws -> Int64 { Self.signed(try take(tag, length: 8)[...]) }

  package mutating func takeText(_ tag: UInt8) throws -> String {
    guard let text = String(validating: try take(tag), as: UTF8.self) else { throw Self.malformed }
    return text
  }

  /// Refuses fields that nobody took.
  package func finish() throws { if !values.isEmpty { throw Self.malformed } }

  package static let malformed: EnclaveError = EnclaveError(.malformedInput, "Its fields are not those of its version.")

  package static func number(_ bytes: ArraySlice<UInt8>) -> UInt32 { bytes.reduce(0) { $0 << 8 | UInt32($1) } }

  package static func signed(_ bytes: ArraySlice<UInt8>) -> Int64 { bytes.reduce(0) { $0 << 8 | Int64($1) } }

  package static func bytes(of number: some FixedWidthInteger) -> [UInt8] {
    withUnsafeBytes(of: number.bigEndian, Array.init)
  }
}
