import EnclaveCrypto
import FoundationEssentials

/// JSON to be written. Members keep their order, and nothing here pays for `Codable` at start-up.
package enum JSON: Sendable {
  case null
  case bool(Bool)
  case integer(Int)
  case string(String)
  case array([JSON])
  case object([(name: String, value: JSON)])

  package init(_ text: String?) { self = text.map(JSON.string) ?? .null }

  /// On one line, with no line end.
  package var text: String { String(decoding: bytes, as: UTF8.self) }

  var bytes: [UInt8] {
    switch self {
    case .null: Array("null".utf8)
    case .bool(let value): Array(String(value).utf8)
    case .integer(let value): Array(String(value).utf8)
    case .string(let value): Array(Self.quoted(value).utf8)
    case .array(let items): Self.bytes(ofArray: items.map(\.bytes))
    case .object(let members): Self.bytes(ofObject: members.map { (JSON.string($0.name).bytes, $0.value.bytes) })
    }
  }

  static func bytes(ofArray items: [[UInt8]]) -> [UInt8] { list(items, from: "[", to: "]") }

  static func bytes(ofObject members: [(quotedName: [UInt8], value: [UInt8])]) -> [UInt8] {
    list(members.map { $0.quotedName + [UInt8(ascii: ":")] + $0.value }, from: "{", to: "}")
  }

  private static func list(_ items: [[UInt8]], from opening: Unicode.Scalar, to closing: Unicode.Scalar) -> [UInt8] {
    [UInt8(ascii: opening)] + items.joined(separator: [UInt8(ascii: ",")]) + [UInt8(ascii: closing)]
  }

  /// A JSON string. Beyond what RFC 8259 demands, it escapes whatever would steer a terminal or reorder the text on it.
  private static func quoted(_ text: String) -> String {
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
}

extension JSON: ExpressibleByDictionaryLiteral {
  package init(dictionaryLiteral members: (String, JSON)...) { self = .object(members) }
}

extension JSON {
  /// Whole seconds, rounded up so that time which is left never reads as none.
  package init(seconds duration: Duration?) {
    self =
      duration.map { .integer(Int(clamping: $0.components.seconds) + ($0.components.attoseconds > 0 ? 1 : 0)) } ?? .null
  }
}

extension JSON {
  package static func base64url(_ bytes: some DataProtocol) -> JSON { .string(TextEncoding.base64url.string(bytes)) }
}
