import EnclaveCrypto
import FoundationEssentials

/// A JSON object whose values are kept as they were written, less the white space between tokens. A parser that made
/// numbers of them would round large ones, and would hide a repeated name, which readers resolve in different ways.
package struct JSONObject: Sendable {
  package static let maximumLength: Int = 1 << 20
  package static let tooLarge: EnclaveError = EnclaveError(.inputTooLarge, "The JSON is over the limit of 1 MiB.")

  struct Member {
    /// In UTF-8, unescaped.
    let name: [UInt8]
    let quotedName: [UInt8]
    let value: [UInt8]
  }

  private var members: [Member] = []

  package init() {}

  /// Takes RFC 8259 strictly, after a byte-order mark or in UTF-16 with one.
  package init(parsing input: some DataProtocol) throws {
    guard input.count <= Self.maximumLength else { throw Self.tooLarge }
    // Damaged UTF-16 is left for the scanner to refuse.
    let bytes = SecretBytes(input).convertingUTF16()?.withUnsafeBytes(Array.init) ?? Array(input)
    let markLength = bytes.starts(with: UTF8.byteOrderMark) ? UTF8.byteOrderMark.count : 0
    var scanner = try JSONScanner(bytes.dropFirst(markLength))
    members = try scanner.object(depth: 0)
    try scanner.finish()
  }

  package var text: [UInt8] { Self.text(of: members) }

  package func has(_ name: String) -> Bool { value(name) != nil }

  /// Nil unless there is such a member, and it is a string. The next three are alike.
  package func string(_ name: String) -> String? {
    var scanner = value(name).flatMap { try? JSONScanner($0[...]) }
    return (try? scanner?.string()).map { String(decoding: $0.content, as: UTF8.self) }
  }

  package func integer(_ name: String) -> Int64? { value(name).flatMap { Int64(String(decoding: $0, as: UTF8.self)) } }

  package func bool(_ name: String) -> Bool? { value(name).flatMap { Bool(String(decoding: $0, as: UTF8.self)) } }

  package func object(_ name: String) -> JSONObject? { value(name).flatMap { try? JSONObject(parsing: $0) } }

  /// Whether there is a member of that name whose value is anything but a number. Only a number ends in a digit.
  package func hasNonNumber(_ name: String) -> Bool {
    value(name).map { !(0x30...0x39).contains($0.last ?? 0) } ?? false
  }

  /// Adds a member at the end, unless there is one of that name. `json` is any one value.
  package mutating func fillIn(_ name: String, json: String) throws {
    guard !has(name) else { return }
    var scanner = try JSONScanner(ArraySlice(json.utf8))
    let value = try scanner.value(depth: 1)
    try scanner.finish()
    members.append(Member(name: Array(name.utf8), quotedName: Array(Self.quoted(name).utf8), value: value))
  }

  package mutating func fillIn(_ name: String, string: String) throws { try fillIn(name, json: Self.quoted(string)) }

  /// A JSON string. Beyond what RFC 8259 demands, it escapes whatever would steer a terminal or reorder the text on it.
  package static func quoted(_ text: String) -> String {
    var result = "\""
    for scalar in text.unicodeScalars {
      switch scalar.value {
      case 0x22, 0x5c: result += "\\\(scalar)"
      case 0x0a: result += "\\n"
      case ..<0x20, 0x7f...0x9f, 0x061c, 0x200e, 0x200f, 0x2028...0x202e, 0x2066...0x2069:
        result += "\\u" + String(0x10000 + scalar.value, radix: 16).dropFirst()
      default: result.unicodeScalars.append(scalar)
      }
    }
    return result + "\""
  }

  static func text(of members: [Member]) -> [UInt8] {
    let texts: [[UInt8]] = members.map { $0.quotedName + [UInt8(ascii: ":")] + $0.value }
    return [UInt8(ascii: "{")] + texts.joined(separator: [UInt8(ascii: ",")]) + [UInt8(ascii: "}")]
  }

  private func value(_ name: String) -> [UInt8]? { members.first { $0.name.elementsEqual(name.utf8) }?.value }
}
