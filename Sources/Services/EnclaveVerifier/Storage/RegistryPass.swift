import FoundationEssentials

/// A change to any number of records, in a transaction for each page of them.
struct RegistryPass {
  private let storage: any RegistryStorage
  private var newer: EnclaveError?

  init(_ storage: any RegistryStorage) { self.storage = storage }

  /// `change` gives nil for a record that is to stay as it is. A damaged one is refused anyway, and is passed over.
  @discardableResult
  mutating func update<Value: Stored>(each type: Value.Type, _ change: (Value) throws -> Value?) async throws -> [Value]
  {
    var changed: [Value] = []
    let storage = storage
    try await storage.scan(Value.key("")) { page in
      var keys: [String] = []
      for record in page {
        switch try Value.reading(key: record.key, value: record.value) {
        case .success(let value): if try change(value) != nil { keys.append(record.key) }
        case .failure(let error): if error.code == .newerFormat { newer = error }
        }
      }
      guard !keys.isEmpty else { return true }
      changed += try await Transaction.run(on: storage, likely: keys) { transaction in
        var values: [Value] = []
        for name in keys.map({ String($0.dropFirst(Value.key("").count)) }) {
          guard let value = try await transaction.get(type, name).flatMap(change) else { continue }
          try transaction.put(value, name)
          values.append(value)
        }
        return values
      }
      return true
    }
    return changed
  }

  /// A later release would go on using a record that this one had to pass over.
  func finish() throws {
    if let newer { throw newer.prefixed("All else was done, but not to what this release cannot read.") }
  }
}
