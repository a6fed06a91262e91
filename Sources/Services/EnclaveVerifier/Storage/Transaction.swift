/// Reads and writes that take effect together, and only if nothing that was read has changed meanwhile.
struct Transaction {
  private static let attempts: Int = 200

  let storage: any RegistryStorage
  private var changes: [String: RegistryChange] = [:]

  /// Runs `body` again whenever another's commit gets in between. If it throws, nothing is stored.
  static func run<Value>(on storage: any RegistryStorage, _ body: (inout Transaction) async throws -> Value)
    async throws -> Value
  {
    for _ in 0..<attempts {
      var transaction = Transaction(storage: storage)
      let value = try await body(&transaction)
      // In order, so that a database with row locks cannot deadlock.
      let changes = transaction.changes.values.sorted { $0.key < $1.key }
      if changes.allSatisfy({ $0.replacement?.value == $0.expected }) { return value }
      if try await storage.commit(changes) { return value }
    }
    throw EnclaveError(.timedOut, "The registry kept changing under this operation.", hint: "Try again.")
  }

  mutating func get<Value: Stored>(_ type: Value.Type, _ name: String) async throws -> Value? {
    let key = Value.key(name)
    if let change = changes[key] { return try change.replacement.map { try Value(key: key, value: $0.value) } }
    let found = try await storage.value(for: key)
    let value = try found.map { try Value(key: key, value: $0) }
    let unchanged = found.map { RegistryRecord(key: key, value: $0, expiry: value?.prunableAt) }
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
