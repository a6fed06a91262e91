import EnclaveCoding
import FoundationEssentials

/// What a registry holds under `prefix/name`. docs/formats.md describes each kind.
protocol Stored: Sendable {
  static var prefix: String { get }
  init(taking fields: inout Fields) throws
  func fields() throws -> Fields
  var prunableAt: Date? { get }
}

extension Stored {
  private static var format: RecordFormat { RecordFormat(version: 1) }

  var prunableAt: Date? { nil }

  static func key(_ name: String) -> String { "\(prefix)/\(name)" }

  // The checksum covers the key, so a value that strays under another key is damage.
  init(key: String, value: Data) throws {
    self = try RecordFormat.reading("The registry's record \(key.printable)", remedy: "Restore it from a backup.") {
      var fields = try Self.format.decode(Array(value), companion: Array(key.utf8))
      let stored = try Self(taking: &fields)
      try fields.finish()
      return stored
    }
  }

  func record(key: String) throws -> RegistryRecord {
    RegistryRecord(
      key: key, value: Data(try Self.format.encode(fields(), companion: Array(key.utf8))), expiry: prunableAt)
  }
}

extension RegistryStorage {
  func all<Value: Stored>(_ type: Value.Type) async throws -> [Value] {
    try await records(withPrefix: Value.key("")).map { try Value(key: $0.key, value: $0.value) }
  }
}

extension Fields {
  mutating func put(_ tag: UInt8, text: String?) { put(tag, text.map { Array($0.utf8) }) }

  mutating func takeTextIfPresent(_ tag: UInt8) -> String? {
    takeIfPresent(tag).map { String(decoding: $0, as: UTF8.self) }
  }

  mutating func put(_ tag: UInt8, time: Date?) { put(tag, time.map { Self.bytes(of: $0.milliseconds) }) }

  mutating func takeTime(_ tag: UInt8) throws -> Date { Date(milliseconds: try takeSigned(tag)) }

  mutating func takeTimeIfPresent(_ tag: UInt8) -> Date? {
    takeIfPresent(tag).map { Date(milliseconds: Self.signed($0[...])) }
  }
}
