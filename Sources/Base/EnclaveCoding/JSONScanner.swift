import EnclaveCrypto

/// Checks JSON against RFC 8259, and gives back each value's own text.
struct JSONScanner {
  static let notUTF8: EnclaveError = EnclaveError(
    .malformedInput, "The JSON is not in UTF-8.", hint: "Save it as UTF-8.")
  private static let maximumDepth: Int = 64
  private static let escapes: [UInt8: UInt16] = [
    0x22: 0x22, 0x5C: 0x5C, 0x2F: 0x2F, 0x62: 8, 0x66: 12, 0x6E: 10, 0x72: 13, 0x74: 9,
  ]

  private let whole: ArraySlice<UInt8>
  private var rest: ArraySlice<UInt8>

  init(_ bytes: ArraySlice<UInt8>) throws {
    guard String(validating: bytes, as: UTF8.self) != nil else { throw Self.notUTF8 }
    (whole, rest) = (bytes, bytes)
  }

  mutating func object(depth: Int) throws -> [JSONObject.Member] {
    guard take("{") else { throw expected("an object, which starts with {,") }
    var (members, seen): ([JSONObject.Member], Set<[UInt8]>) = ([], [])
    if take("}") { return members }
    repeat {
      let (text, name) = try string()
      guard seen.insert(name).inserted else {
        let shown = String(decoding: name.prefix(100), as: UTF8.self).printable
        throw EnclaveError(
          .malformedInput, "The JSON repeats the name \"\(shown)\" on line \(line).", hint: "Keep only one.")
      }
      guard take(":") else { throw expected("a colon") }
      members.append(JSONObject.Member(name: name, quotedName: text, value: try value(depth: depth + 1)))
    } while take(",")
    guard take("}") else { throw expected("a comma or }") }
    return members
  }

  mutating func array(depth: Int) throws -> [[UInt8]] {
    guard take("[") else { throw expected("an array, which starts with [,") }
    var items: [[UInt8]] = []
    if take("]") { return items }
    repeat { items.append(try value(depth: depth + 1)) } while take(",")
    guard take("]") else { throw expected("a comma or ]") }
    return items
  }

  mutating func value(depth: Int) throws -> [UInt8] {
    guard depth <= Self.maximumDepth else {
      throw EnclaveError(.inputTooLarge, "The JSON is nested more than \(Self.maximumDepth) deep.")
    }
    skipSpace()
    if rest.first == UInt8(ascii: "{") {
      return JSON.bytes(ofObject: try object(depth: depth).map { ($0.quotedName, $0.value) })
    }
    if rest.first == UInt8(ascii: "\"") { return try string().text }
    if rest.first == UInt8(ascii: "[") { return JSON.bytes(ofArray: try array(depth: depth)) }
    let start = rest.startIndex
    if let word = ["true", "false", "null"].first(where: { rest.starts(with: $0.utf8) }) {
      rest = rest.dropFirst(word.utf8.count)
    } else {
      try skipNumber()
    }
    return Array(whole[start..<rest.startIndex])
  }

  mutating func finish() throws {
    skipSpace()
    guard rest.isEmpty else { throw expected("the end") }
  }

  private mutating func skipNumber() throws {
    _ = next(isOneOf: "-")
    if !next(isOneOf: "0") { try skipDigits() }
    if next(isOneOf: ".") { try skipDigits() }
    if next(isOneOf: "eE") {
      _ = next(isOneOf: "+-")
      try skipDigits()
    }
  }

  private mutating func skipDigits() throws {
    guard next(isOneOf: "0123456789") else { throw expected("a value") }
    while next(isOneOf: "0123456789") {}
  }

  /// The string as it is written, and what it says in UTF-8.
  mutating func string() throws -> (text: [UInt8], content: [UInt8]) {
    guard take("\"") else { throw expected("a name in double quotes") }
    let start = rest.startIndex - 1
    var content: [UInt8] = []
    while !next(isOneOf: "\"") {
      guard let byte = rest.first, byte >= 0x20 else { throw expected("a closing quote") }
      guard byte == UInt8(ascii: "\\") else {
        let plain = rest.prefix { $0 >= 0x20 && $0 != UInt8(ascii: "\"") && $0 != UInt8(ascii: "\\") }
        content += plain
        rest = rest[plain.endIndex...]
        continue
      }
      var units: [UInt16] = []
      while next(isOneOf: "\\") { units.append(try escapedUnit()) }
      guard let escaped = String(validating: units, as: UTF16.self) else { throw expected("a whole surrogate pair") }
      content += escaped.utf8
    }
    return (Array(whole[start..<rest.startIndex]), content)
  }

  private mutating func escapedUnit() throws -> UInt16 {
    guard next(isOneOf: "u") else {
      guard let unit = rest.popFirst().flatMap({ Self.escapes[$0] }) else { throw expected("a valid escape") }
      return unit
    }
    let digits = rest.prefix(4)
    guard (0..<4).allSatisfy({ _ in next(isOneOf: "0123456789abcdefABCDEF") }),
      let unit = UInt16(String(decoding: digits, as: UTF8.self), radix: 16)
    else { throw expected("four hex digits") }
    return unit
  }

  private mutating func take(_ token: String) -> Bool {
    skipSpace()
    return next(isOneOf: token)
  }

  private mutating func skipSpace() { while next(isOneOf: " \t\r\n") {} }

  private mutating func next(isOneOf choices: String) -> Bool {
    guard let byte = rest.first, choices.utf8.contains(byte) else { return false }
    rest.removeFirst()
    return true
  }

  private var line: Int { whole[..<rest.startIndex].count { $0 == 0x0A } + 1 }

  private func expected(_ what: String) -> EnclaveError {
    EnclaveError(
      .malformedInput, "The JSON is not valid: \(what) is expected on line \(line).",
      hint: "JSON has no comments, no single quotes and no trailing commas.")
  }
}
