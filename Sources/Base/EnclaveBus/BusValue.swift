import EnclaveCrypto

/// A value on D-Bus.
package indirect enum BusValue: Sendable {
  case string(String)
  case path(String)
  case bool(Bool)
  case uint32(UInt32)
  case uint64(UInt64)
  /// A descriptor that lives as long as its message.
  case descriptor(Int32)
  case bytes(SecretBytes)
  case array(of: String, [BusValue])
  case structure([BusValue])
  case entry(BusValue, BusValue)
  case variant(BusValue)
  /// Of a type that nothing here needs.
  case other

  package static func paths(_ paths: [String]) -> BusValue { .array(of: "o", paths.map(BusValue.path)) }

  package static func strings(_ pairs: [String: String]) -> BusValue {
    .array(of: "{ss}", pairs.sorted { $0.key < $1.key }.map { .entry(.string($0.key), .string($0.value)) })
  }

  package static func properties(_ pairs: [(String, BusValue)]) -> BusValue {
    .array(of: "{sv}", pairs.map { .entry(.string($0), .variant($1)) })
  }

  package var signature: String {
    switch self {
    case .string: "s"
    case .path: "o"
    case .bool: "b"
    case .uint32: "u"
    case .uint64: "t"
    case .descriptor: "h"
    case .bytes: "ay"
    case .array(let element, _): "a" + element
    case .structure(let members): "(\(members.map(\.signature).joined()))"
    case .entry(let key, let value): "{\(key.signature)\(value.signature)}"
    case .variant: "v"
    case .other: ""
    }
  }

  // Each of these looks inside a variant, and throws for another type.

  package func text() throws -> String {
    switch bare {
    case .string(let text), .path(let text): text
    default: throw BusError.wrongType
    }
  }

  package func flag() throws -> Bool {
    guard case .bool(let flag) = bare else { throw BusError.wrongType }
    return flag
  }

  package func number() throws -> UInt64 {
    switch bare {
    case .uint32(let number): UInt64(number)
    case .uint64(let number): number
    default: throw BusError.wrongType
    }
  }

  package func secret() throws -> SecretBytes {
    guard case .bytes(let bytes) = bare else { throw BusError.wrongType }
    return bytes
  }

  package func elements() throws -> [BusValue] {
    switch bare {
    case .array(_, let elements), .structure(let elements): elements
    default: throw BusError.wrongType
    }
  }

  package func dictionary() throws -> [String: BusValue] {
    let pairs = try elements().map { element in
      guard case .entry(let key, let value) = element else { throw BusError.wrongType }
      return (try key.text(), value)
    }
    return Dictionary(pairs) { $1 }
  }

  /// A member of a structure.
  package subscript(index: Int) -> BusValue {
    get throws {
      guard let member = try elements().dropFirst(index).first else { throw BusError.wrongType }
      return member
    }
  }

  private var bare: BusValue { if case .variant(let inner) = self { inner.bare } else { self } }
}

/// A failure as D-Bus carries it.
package struct BusError: Error {
  package static let wrongType: BusError = BusError(standard: "InvalidArgs", "A value has the wrong type.")

  package let name: String
  package let message: String

  package init(_ name: String, _ message: String) {
    self.name = name
    self.message = message
  }

  package init(standard name: String, _ message: String) { self.init("org.freedesktop.DBus.Error." + name, message) }
}
