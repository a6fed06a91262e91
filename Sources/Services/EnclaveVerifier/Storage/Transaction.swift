import EnclaveCoding
import FoundationEssentials

/// Reads and writes that take effect together, and only if nothing that was read has changed meanwhile.
struct Transaction {
  private static let attempts: Int = 200

  let storage: any RegistryStorage
  private var changes: [String: RegistryChange] = [:]
  /// What was read ahead. A key counts towards the commit only once `body` asks for it.
  private var fetched: [String: Data?] = [:]

  /// Runs `body` again whenever another's commit gets in between. If it throws, nothing is stored.
  /// The `likely` keys are fetched in one round trip.
  static func run<Value>(
    on storage: any RegistryStorage, likely: [String] = [], _ body: (inout Transaction) async throws -> Value
  ) async throws -> Value {
    let likely = likely + [UnfinishedCopy.key]
    for _ in 0..<attempts {
      var transaction = Transaction(storage: storage)
      let found = try await storage.values(for: likely)
      guard found[UnfinishedCopy.key] == nil else { throw UnfinishedCopy.error }
      for key in likely { transaction.fetched.updateValue(found[key], forKey: key) }
      let value = try await body(&transaction)
      // In order, so that a database with row locks cannot deadlock.
      let changes = transaction.changes.values.sorted { $0.key < $1.key }
      if !changes.contains(where: \.isWrite) { return value }
      if try await storage.commit(changes) { return value }
    }
    throw EnclaveError(.timedOut, "The registry kept changing under this operation.", hint: "Try again.")
  }

  /// Nil only if there is no such record. One that cannot be read throws.
  mutating func get<Value: Stored>(_ type: Value.Type, _ name: String) async throws -> Value? {
    try await read(type, name)?.get()
  }

  /// As `get`, for a caller that can go on without a record that is damaged, or is a later release's.
  mutating func read<Value: Stored>(_ type: Value.Type, _ name: String) async throws -> Result<Value, EnclaveError>? {
    let key = Value.key(name)
    if let change = changes[key] { return try change.replacement.map { try Value.reading(key: key, value: $0.value) } }
    let found = if let ahead = fetched[key] { ahead } else { try await storage.value(for: key) }
    let value = try found.map { try Value.reading(key: key, value: $0) }
    let unchanged = found.map { RegistryRecord(key: key, value: $0, expiry: try? value?.get().prunableAt) }
    changes[key] = RegistryChange(key: key, expected: found, replacement: unchanged)
    return value
  }

  /// Unless it was read before, the record must be new.
  mutating func put<Value: Stored>(_ value: Value, _ name: String) throws {
    let key = Value.key(name)
    changes[key] = RegistryChange(key: key, expected: changes[key]?.expected, replacement: try value.record(key: key))
  }

  mutating func remove(_ record: RegistryRecord) {
    changes[record.key] = RegistryChange(key: record.key, expected: record.value, replacement: nil)
  }
}

/// What a registry holds under `prefix/name`. docs/reference/formats.md describes each kind.
protocol Stored: Sendable {
  static var prefix: String { get }
  /// The tags that version 1 did not have, each with the version that brought it.
  static var laterFields: [UInt8: UInt8] { get }
  /// What to do about a damaged one, and the cause by which a front end knows it.
  static var remedy: (hint: String, cause: EnclaveError.Cause?) { get }
  init(taking fields: inout Fields) throws
  func fields() throws -> Fields
  var prunableAt: Date? { get }
}

extension Stored {
  private static var format: RecordFormat { RecordFormat(version: 1, laterFields: laterFields) }

  static var laterFields: [UInt8: UInt8] { [:] }

  static var remedy: (hint: String, cause: EnclaveError.Cause?) {
    ("Use a new key or token in its place. Deleting it, or restoring it, may revive what was spent or revoked.", nil)
  }

  var prunableAt: Date? { nil }

  static func key(_ name: String) -> String { "\(prefix)/\(name)" }

  // The checksum covers the key, so a value that strays under another key is damage.
  init(key: String, value: Data) throws {
    let subject = "The registry's record \(key.printable)"
    self = try RecordFormat.reading(subject, remedy: Self.remedy.hint, cause: Self.remedy.cause) {
      var fields = try Self.format.decode(Array(value), companion: Array(key.utf8)).fields
      let stored = try Self(taking: &fields)
      try fields.finish()
      return stored
    }
  }

  static func reading(key: String, value: Data) throws -> Result<Self, EnclaveError> {
    do {
      return .success(try Self(key: key, value: value))
    } catch let error as EnclaveError where error.code == .malformedInput || error.code == .newerFormat {
      return .failure(error)
    }
  }

  func record(key: String) throws -> RegistryRecord {
    RegistryRecord(
      key: key, value: Data(try Self.format.encode(fields(), companion: Array(key.utf8))), expiry: prunableAt)
  }
}

extension RegistryStorage {
  func all<Value: Stored>(_ type: Value.Type) async throws -> [Value] {
    try await requireWhole()
    return try await records(withPrefix: Value.key("")).map { try Value(key: $0.key, value: $0.value) }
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

extension Result where Failure == EnclaveError {
  /// Whether a later release wrote the record, which must then be left as it is.
  var isNewer: Bool { if case .failure(let error) = self { error.code == .newerFormat } else { false } }
}
