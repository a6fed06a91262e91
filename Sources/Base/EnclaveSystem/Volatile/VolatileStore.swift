import EnclaveCrypto

/// Small secrets of this user that last until a reboot at most.
///
/// One process may be refused the keyring that another can use, and cannot then clear what is there. So a reader
/// looks in every place, and the value that was written last counts.
package struct VolatileStore: Sendable {
  private let directory: String?

  /// With a `directory`, values are files there and nowhere else. Without, they go to the kernel's user keyring, or
  /// where the kernel refuses that, to `Files.runtimeDirectory()`.
  package init(directory: String?) { self.directory = directory }

  /// Replaces any value of that name, with no moment at which there is none.
  package func put(_ value: SecretBytes, as name: String, lifetime: Duration?) throws {
    guard value.count <= VolatileRecord.maximumValueLength else {
      throw EnclaveError(.inputTooLarge, "A token cannot be over \(VolatileRecord.maximumValueLength) bytes long.")
    }
    let record = VolatileRecord(value, lifetime: lifetime)
    if let directory { return try VolatileFile(name: name, in: directory).put(record) }
    let keyring = UserKeyring(name: name)
    let used = keyring.put(record) ? nil : try Files.runtimeDirectory()
    if let used {
      try VolatileFile(name: name, in: used).put(record)
      try? keyring.remove()
    }
    // The value is stored, and outranks whatever cannot be removed.
    for other in directories where other != used { try? VolatileFile(name: name, in: other).remove() }
  }

  /// Nil if there is no such value, or its time is up.
  package func get(_ name: String) throws -> (value: SecretBytes, remaining: Duration?)? {
    var newest = try directories.compactMap { try VolatileFile(name: name, in: $0).get() }
      .max { $0.written < $1.written }
    if let keyring = keyring(name), let (record, key) = try keyring.get() {
      let isOutranked = newest.map { $0.written > record.written } ?? false
      if !isOutranked { newest = record }
      if isOutranked || record.hasEnded { try? keyring.remove(key: key) }
    }
    guard let newest, case let remaining = newest.remaining, remaining != .zero else { return nil }
    return (newest.value, remaining)
  }

  /// Removes a value from every place. One that is not there is no error.
  package func remove(_ name: String) throws {
    try keyring(name)?.remove()
    for directory in directories { try VolatileFile(name: name, in: directory).remove() }
  }

  private var directories: [String] { directory.map { [$0] } ?? Files.existingRuntimeDirectories }

  private func keyring(_ name: String) -> UserKeyring? { directory == nil ? UserKeyring(name: name) : nil }
}
