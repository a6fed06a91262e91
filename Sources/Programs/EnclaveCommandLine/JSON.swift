import EnclaveCoding
import EnclaveCrypto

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
  package var text: String {
    switch self {
    case .null: "null"
    case .bool(let value): value ? "true" : "false"
    case .integer(let value): String(value)
    case .string(let value): JSONObject.quoted(value)
    case .array(let items): "[" + items.map(\.text).joined(separator: ",") + "]"
    case .object(let members):
      "{" + members.map { JSONObject.quoted($0.name) + ":" + $0.value.text }.joined(separator: ",") + "}"
    }
  }
}

extension JSON: ExpressibleByDictionaryLiteral {
  package init(dictionaryLiteral members: (String, JSON)...) { self = .object(members) }
}
