import EnclaveCoding
import EnclaveDatabase
import EnclaveTPMStructures
import FoundationEssentials

/// An item's row, less its ciphertext.
struct StoredItem {
  let name: Keychain.Name
  var label: String
  /// Milliseconds since 1970.
  var created: Int64
  var modified: Int64
  var isThisDeviceOnly: Bool
  /// The Name in the TPM of the key that it is encrypted to.
  var keyName: [UInt8]
}

/// The keychain's tables. docs/reference/formats.md describes them.
final class ItemStore {
  private static let schema: Database.Schema = Database.Schema(
    application: FormatMark.keychain, version: 1,
    statements: [
      "CREATE TABLE keys (name BLOB PRIMARY KEY, shared INTEGER NOT NULL, file BLOB NOT NULL)",
      "CREATE INDEX shared_keys ON keys (shared)",
      """
      CREATE TABLE items (service TEXT NOT NULL, account TEXT NOT NULL, item_group TEXT NOT NULL, label TEXT NOT NULL,
        created INTEGER NOT NULL, modified INTEGER NOT NULL, this_device_only INTEGER NOT NULL,
        key BLOB NOT NULL REFERENCES keys, sealed BLOB NOT NULL, UNIQUE (service, account, item_group))
      """,
      "CREATE INDEX items_by_key ON items (key)",
    ])
  private static let columns: String = "service, account, item_group, label, created, modified, this_device_only, key"
  private static let named: String = "service = ? AND account = ? AND item_group = ?"

  private let database: Database
  private let enclave: Enclave
  private var keys: [[UInt8]: EnclaveKey] = [:]

  /// Returns nil if there is no keychain yet, unless `creating`.
  init?(in enclave: Enclave, creating: Bool = false) throws {
    let path = enclave.paths.keychain
    guard let database = try Database(path: path, schema: Self.schema, creating: creating, timeout: enclave.timeout)
    else { return nil }
    (self.database, self.enclave) = (database, enclave)
  }

  func transaction<Value>(_ body: () throws -> Value) throws -> Value { try database.transaction(body) }

  func item(_ name: Keychain.Name) throws -> StoredItem? {
    try database.run("SELECT \(Self.columns) FROM items WHERE \(Self.named)", name.values).first.map(Self.item)
  }

  /// One statement, so that the three belong together whatever is being written meanwhile.
  func sealedItem(_ name: Keychain.Name) throws -> (item: StoredItem, key: EnclaveKey, sealed: [UInt8])? {
    let sql = "SELECT \(Self.columns), sealed, file FROM items LEFT JOIN keys ON name = key WHERE \(Self.named)"
    return try database.run(sql, name.values).first.map {
      (try Self.item($0), try key(file: $0.blob(9)), try $0.blob(8))
    }
  }

  func items(service: String?, account: String?, group: String?) throws -> [(item: StoredItem, key: EnclaveKey)] {
    let given = [("service", service), ("account", account), ("item_group", group)].compactMap { column, value in
      value.map { (test: " AND \(column) = ?", value: SQLValue.text($0)) }
    }
    let sql = "SELECT \(Self.columns) FROM items WHERE 1\(given.map(\.test).joined()) ORDER BY 1, 2, 3"
    return try database.snapshot {
      try database.run(sql, given.map(\.value)).map(Self.item).map { item in
        if let key = keys[item.keyName] { return (item, key) }
        let file = try database.run("SELECT file FROM keys WHERE name = ?", [.blob(item.keyName)]).first?.blob(0)
        let key = try key(file: file ?? [])
        keys[item.keyName] = key
        return (item, key)
      }
    }
  }

  /// The keys that a new item may join: all but those with a password. One that cannot be read is not joined.
  func sharedKeys() throws -> [EnclaveKey] {
    try database.run("SELECT file FROM keys WHERE shared = 1 ORDER BY rowid").compactMap { try? key(file: $0.blob(0)) }
  }

  /// Inside a transaction. The key goes in with its item, so neither can exist without the other.
  func put(_ item: StoredItem, key: EnclaveKey, sealed: [UInt8]) throws {
    try remove(item.name)
    try database.run(
      "INSERT INTO keys VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
      [.blob(key.tpmName), .integer(key.needsPassword ? 0 : 1), .blob(Array(key.dataRepresentation))])
    let details: [SQLValue] = [
      .text(item.label), .integer(item.created), .integer(item.modified), .integer(item.isThisDeviceOnly ? 1 : 0),
      .blob(key.tpmName), .blob(sealed),
    ]
    try database.run("INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", item.name.values + details)
  }

  /// Inside a transaction. A key goes with its last item. Returns false if there was no such item.
  @discardableResult
  func remove(_ name: Keychain.Name) throws -> Bool {
    let rows = try database.run("DELETE FROM items WHERE \(Self.named) RETURNING key", name.values)
    for key in rows.compactMap({ try? $0.blob(0) }) {
      try database.run(
        "DELETE FROM keys WHERE name = ?1 AND NOT EXISTS (SELECT 1 FROM items WHERE key = ?1)", [.blob(key)])
    }
    return !rows.isEmpty
  }

  private func key(file: [UInt8]) throws -> EnclaveKey {
    let key = try enclave.key(dataRepresentation: file)
    // Whoever planted a key that they also hold could read all that is written to it.
    guard key.wasGeneratedInTPM, !key.isAdopted else {
      throw EnclaveError(
        .verificationFailed, "The keychain holds a key that it did not make inside a TPM.",
        hint: "Someone has changed its file. Restore that from a backup.")
    }
    return key
  }

  private static func item(_ row: Row) throws -> StoredItem {
    try StoredItem(
      name: Keychain.Name(service: row.text(0), account: row.text(1), group: row.text(2)), label: row.text(3),
      created: row.integer(4), modified: row.integer(5), isThisDeviceOnly: row.integer(6) != 0, keyName: row.blob(7))
  }
}

extension Keychain.Name {
  fileprivate var values: [SQLValue] { [.text(service), .text(account), .text(group)] }
}

extension EnclaveKey {
  var tpmName: [UInt8] { blob.publicArea.name }

  /// The same key, which messages call by its item's name.
  func guarding(_ name: Keychain.Name) -> EnclaveKey {
    var key = self
    key.owner = "the secret \(name)"
    return key
  }
}

extension StoredItem {
  /// The rules are the key's, which the TPM enforces, and not a column's.
  func accessControl(under key: EnclaveKey) -> AccessControl {
    AccessControl(key.accessControl.rules, isThisDeviceOnly: isThisDeviceOnly)
  }
}

/// An item's ciphertext. It holds the item's name and flag before the value, so that neither can be changed in the
/// database, nor a value moved to another row.
enum SealedValue {
  private static let version: UInt8 = 1
  /// Frozen here, whatever a later release makes the default.
  private static let algorithm: ECIESAlgorithm = .eciesEncryptionCofactorVariableIVX963SHA256AESGCM

  static func seal(_ value: SecretBytes, of item: StoredItem, to key: EnclaveKey) throws -> [UInt8] {
    try (SecretBytes(heading(of: item)) + value).withUnsafeBytes {
      Array(try key.publicKey.encrypt($0, algorithm: algorithm))
    }
  }

  static func open(_ sealed: [UInt8], of item: StoredItem, with key: EnclaveKey, context: AuthenticationContext?) throws
    -> SecretBytes
  {
    let changed = EnclaveError(
      .verificationFailed, "The secret \(item.name) is damaged, or its value was moved there from another item.",
      hint: "Set it again, or restore the keychain from a backup.")
    guard let message = try? ECIESMessage(Data(sealed)) else { throw changed }
    let clear: SecretBytes
    do {
      clear = try key.guarding(item.name).blocking.decryptSecret(message, algorithm: algorithm, context: context)
    } catch let error as EnclaveError where error.code == .verificationFailed {
      throw changed
    }
    let heading = SecretBytes(heading(of: item))
    guard clear.prefix(heading.count) == heading else { throw changed }
    return clear.dropFirst(heading.count)
  }

  private static func heading(of item: StoredItem) -> [UInt8] {
    [version, item.isThisDeviceOnly ? 1 : 0]
      + item.name.parts.flatMap { Fields.bytes(of: UInt32(clamping: $0.count)) + $0 }
  }
}
