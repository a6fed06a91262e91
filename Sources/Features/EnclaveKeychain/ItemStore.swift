import EnclaveCoding
import EnclaveDatabase
import EnclaveTPMStructures
import FoundationEssentials

/// The keychain's tables. docs/reference/formats.md describes them.
final class ItemStore {
  private static let schema: Database.Schema = Database.Schema(
    application: FormatMark.keychain,
    statements: [
      "CREATE TABLE keys (name BLOB PRIMARY KEY, shared INTEGER NOT NULL, file BLOB NOT NULL)",
      "CREATE INDEX shared_keys ON keys (shared)",
      """
      CREATE TABLE items (service TEXT NOT NULL, account TEXT NOT NULL, item_group TEXT NOT NULL, label TEXT NOT NULL,
        created INTEGER NOT NULL, modified INTEGER NOT NULL, this_device_only INTEGER NOT NULL,
        key BLOB NOT NULL REFERENCES keys, sealed BLOB NOT NULL, UNIQUE (service, account, item_group))
      """,
      "CREATE INDEX items_by_key ON items (key)",
    ],
    // It only adds tables, so it reads no item, and no damage to one can stop it.
    migrations: [
      [
        """
        CREATE TABLE class_keys (id BLOB PRIMARY KEY, key BLOB NOT NULL REFERENCES keys ON DELETE CASCADE,
          record BLOB NOT NULL)
        """,
        "CREATE INDEX class_keys_by_key ON class_keys (key)",
        """
        CREATE TABLE details (reference BLOB PRIMARY KEY, service TEXT NOT NULL, account TEXT NOT NULL,
          item_group TEXT NOT NULL, fields BLOB NOT NULL, UNIQUE (service, account, item_group))
        """,
        """
        CREATE TABLE terms (term INTEGER NOT NULL, reference BLOB NOT NULL REFERENCES details ON DELETE CASCADE,
          PRIMARY KEY (term, reference)) WITHOUT ROWID
        """,
        "CREATE INDEX terms_by_item ON terms (reference)",
        "CREATE TABLE collections (name TEXT PRIMARY KEY, fields BLOB NOT NULL)",
        "CREATE TABLE aliases (alias TEXT PRIMARY KEY, name TEXT NOT NULL REFERENCES collections ON DELETE CASCADE)",
      ]
    ])
  /// The last is the name's own bytes, which show whether it is UTF-8. The item's details come next.
  private static let ownColumns: String = """
    service, account, item_group, label, created, modified, this_device_only, key,
    CAST(service || account || item_group AS BLOB)
    """
  static let columns: String = "\(ownColumns), fields"
  /// Stands for whatever cannot be read in a damaged name.
  private static let replacement: Unicode.Scalar = "\u{FFFD}"

  let database: Database
  private let enclave: Enclave
  private var isKnownAsSecondFormat: Bool = false
  private var keys: [[UInt8]: Result<EnclaveKey, EnclaveError>] = [:]

  /// Returns nil if there is no keychain yet, unless `creating`.
  init?(in enclave: Enclave, creating: Bool = false) throws {
    try enclave.requireOwnHome()
    let path = enclave.paths.keychain
    guard let database = try Database(path: path, schema: Self.schema, creating: creating, timeout: enclave.timeout)
    else { return nil }
    (self.database, self.enclave) = (database, enclave)
  }

  func transaction<Value>(_ body: () throws -> Value) throws -> Value {
    do { return try database.transaction(body) } catch {
      // A migration may have been rolled back.
      isKnownAsSecondFormat = false
      throw error
    }
  }

  /// Inside a transaction or a snapshot.
  func isSecondFormat() throws -> Bool {
    if !isKnownAsSecondFormat { isKnownAsSecondFormat = try database.version() >= 2 }
    return isKnownAsSecondFormat
  }

  /// The start of a statement that gives `columns`, and then `more`.
  func selectItems(and more: String = "") throws -> String {
    try isSecondFormat()
      ? "SELECT \(Self.columns)\(more) FROM items LEFT JOIN details USING (service, account, item_group)"
      : "SELECT \(Self.ownColumns), NULL AS fields\(more) FROM items"
  }

  /// Of a damaged row, as much as can be read.
  func item(_ name: Keychain.Name) throws -> StoredItem? {
    try database.snapshot {
      let filter = try filter(for: name)
      return try database.run("\(selectItems()) WHERE \(filter.sql)", filter.values).first.map(Self.salvage)
    }
  }

  /// One snapshot, so that the parts belong together whatever is being written meanwhile.
  func sealedItem(_ name: Keychain.Name) throws -> SealedItem? {
    do {
      return try database.snapshot {
        let filter = try filter(for: name)
        guard let row = try database.run("\(selectItems(and: ", sealed")) WHERE \(filter.sql)", filter.values).first
        else { return nil }
        let (item, sealed) = (try Self.item(row), try row.blob(10))
        let classKey = try SealedValue.classKeyIdentifier(in: sealed).map { try self.classKey($0, of: item.keyName) }
        return try SealedItem(
          item: item, recipient: Recipient(key: key(named: item.keyName), classKey: classKey), sealed: sealed)
      }
    } catch let error as EnclaveError where error.isDamage {
      throw error.asDamage(to: name)
    }
  }

  /// The items that match all that is given, in order. Damage to one of them hides no other.
  func records(service: String? = nil, account: String? = nil, group: String? = nil) throws -> [ItemRecord] {
    try reduceRecords(service: service, account: account, group: group, into: []) { $0.append($1) }
  }

  func reduceRecords<Value>(
    service: String?, account: String?, group: String?, into start: Value,
    _ add: (inout Value, ItemRecord) throws -> Void
  ) throws -> Value {
    let filter = Filter(service: service, account: account, group: group)
    let condition = "WHERE \(filter.sql) ORDER BY service, account, item_group"
    do {
      var value = start
      try database.snapshot {
        try database.scan("\(selectItems()) \(condition)", filter.values) { row in
          try add(&value, record(row))
          return true
        }
      }
      return value
    } catch let error as EnclaveError where error.isDamage {
      // A page is bad, which fails the whole snapshot. The index has the names too, and leads to each row by itself.
      return try database.run("SELECT service, account, item_group, rowid FROM items \(condition)", filter.values)
        .reduce(into: start) { try add(&$0, recordAlone($1)) }
    }
  }

  /// The keys that a new item may join: all but those with a password. One that cannot be read is not joined.
  func sharedKeys() throws -> [EnclaveKey] { try readableKeys(where: "shared = 1") }

  /// The keys of its items, but for those that are damaged.
  func readableKeys() throws -> [EnclaveKey] {
    try readableKeys(where: "EXISTS (SELECT 1 FROM items WHERE key = keys.name)")
  }

  /// Those under one key, less any that is damaged.
  func classKeys(of key: EnclaveKey) throws -> [ClassKey] {
    try database.snapshot {
      guard try isSecondFormat() else { return [] }
      return try database.run("SELECT record FROM class_keys WHERE key = ? ORDER BY rowid", [.blob(key.tpmName)])
        .compactMap { try? ClassKey(record: $0.blob(0)) }
    }
  }

  /// Inside a transaction. The keys go in with their item, so neither can exist without the other. The file takes the
  /// second format only if the item needs it.
  func put(_ item: StoredItem, for recipient: Recipient, sealed: [UInt8]) throws {
    let key = recipient.key
    try remove(item.name)
    if item.details != nil || recipient.classKey != nil {
      try database.migrate(to: 2)
    }
    try database.run(
      "INSERT INTO keys VALUES (?1, ?2, ?3) ON CONFLICT (name) DO UPDATE SET file = ?3 WHERE file IS NOT ?3",
      [.blob(key.tpmName), .integer(key.needsPassword || item.isTPMKey ? 0 : 1), .blob(Array(key.dataRepresentation))])
    if let classKey = recipient.classKey {
      try database.run(
        "INSERT INTO class_keys VALUES (?1, ?2, ?3) ON CONFLICT (id) DO UPDATE SET record = ?3 WHERE record IS NOT ?3",
        [.blob(classKey.identifier), .blob(key.tpmName), .blob(classKey.record)])
    }
    let columns: [SQLValue] = [
      .text(item.label), .integer(item.created), .integer(item.modified), .integer(item.isThisDeviceOnly ? 1 : 0),
      .blob(key.tpmName), .blob(sealed),
    ]
    try database.run("INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", item.name.values + columns)
    guard let details = item.details else { return }
    let reference = SQLValue.blob(details.reference)
    try database.run(
      "INSERT INTO details VALUES (?, ?, ?, ?, ?)", [reference] + item.name.values + [.blob(details.encoded())])
    for term in try Term.all(of: item, under: key) {
      try database.run("INSERT INTO terms VALUES (?, ?)", [term.value, reference])
    }
  }

  /// Inside a transaction. A key goes with its last item, unless it has a class key and is to be kept as a spare.
  /// Returns false if there was no such item.
  @discardableResult
  func remove(_ name: Keychain.Name, keepingClassKey: Bool = false) throws -> Bool {
    let filter = try filter(for: name)
    let rows = try database.run("DELETE FROM items WHERE \(filter.sql) RETURNING key", filter.values)
    if try isSecondFormat() {
      let named = Filter(service: name.service, account: name.account, group: name.group)
      try database.run("DELETE FROM details WHERE \(named.sql)", named.values)
    }
    for key in rows.compactMap({ try? $0.blob(0) }) {
      if keepingClassKey, try isSecondFormat(),
        try !database.run("SELECT 1 FROM class_keys WHERE key = ?", [.blob(key)]).isEmpty
      {
        continue
      }
      try database.run(
        "DELETE FROM keys WHERE name = ?1 AND NOT EXISTS (SELECT 1 FROM items WHERE key = ?1)", [.blob(key)])
    }
    return !rows.isEmpty
  }

  /// A damaged name is listed with a replacement character, and has to be found by that name too.
  private func filter(for name: Keychain.Name) throws -> Filter {
    guard (name.service + name.account + name.group).unicodeScalars.contains(Self.replacement) else {
      return Filter(service: name.service, account: name.account, group: name.group)
    }
    let rows = try database.run("SELECT service, account, item_group, rowid FROM items")
    return Filter(rows: try rows.filter { Self.salvage($0).name == name }.map { try $0.integer(3) })
  }

  func record(_ row: Row) throws -> ItemRecord {
    do {
      let item = try Self.item(row)
      return ItemRecord(item: item, key: .success(try key(named: item.keyName)))
    } catch let error as EnclaveError where error.isDamage {
      let item = Self.salvage(row)
      return ItemRecord(item: item, key: .failure(error.asDamage(to: item.name)))
    }
  }

  /// `entry` is the item's name and row number.
  private func recordAlone(_ entry: Row) throws -> ItemRecord {
    do {
      let rows = try database.run("\(selectItems()) WHERE items.rowid = ?", [.integer(entry.integer(3))])
      return try record(rows.first ?? entry)
    } catch let error as EnclaveError where error.isDamage {
      let item = Self.salvage(entry)
      return ItemRecord(item: item, key: .failure(error.asDamage(to: item.name)))
    }
  }

  private func readableKeys(where condition: String) throws -> [EnclaveKey] {
    try database.run("SELECT rowid FROM keys WHERE \(condition) ORDER BY rowid").compactMap { entry in
      do {
        let row = try database.run("SELECT file FROM keys WHERE rowid = ?", [.integer(entry.integer(0))]).first
        return try key(file: row?.blob(0))
      } catch let error as EnclaveError where error.isDamage {
        return nil
      }
    }
  }

  private func classKey(_ identifier: [UInt8], of keyName: [UInt8]) throws -> ClassKey {
    let sql = "SELECT record FROM class_keys WHERE id = ? AND key = ?"
    guard try isSecondFormat(), let row = try database.run(sql, [.blob(identifier), .blob(keyName)]).first else {
      throw EnclaveError(.malformedInput, "Its class key is missing from the keychain.")
    }
    return try RecordFormat.reading("Its class key", remedy: "") { try ClassKey(record: row.blob(0)) }
  }

  private func key(named name: [UInt8]) throws -> EnclaveKey {
    if let known = keys[name] { return try known.get() }
    do {
      let key = try key(file: database.run("SELECT file FROM keys WHERE name = ?", [.blob(name)]).first?.blob(0))
      keys[name] = .success(key)
      return key
    } catch let error as EnclaveError where error.isDamage {
      keys[name] = .failure(error)
      throw error
    }
  }

  private func key(file: [UInt8]?) throws -> EnclaveKey {
    guard let file else { throw EnclaveError(.malformedInput, "Its key is missing from the keychain.") }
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
    let item = try StoredItem(
      name: Keychain.Name(service: row.text(0), account: row.text(1), group: row.text(2)), label: row.text(3),
      created: row.integer(4), modified: row.integer(5), isThisDeviceOnly: row.integer(6) != 0, keyName: row.blob(7),
      details: row.isNull(9) ? nil : ItemDetails(decoding: row.blob(9)))
    let name = item.name
    guard try row.blob(8).elementsEqual((name.service + name.account + name.group).utf8),
      (try? name.validate(label: item.label)) != nil
    else { throw EnclaveError(.malformedInput, "Its name or its label is damaged.") }
    return item
  }

  /// Makes the most of any row. Where the flag cannot be read, the item stays on this device.
  private static func salvage(_ row: Row) -> StoredItem {
    func text(_ column: Int) -> String {
      let found = (try? row.text(column)) ?? (try? String(decoding: row.blob(column), as: UTF8.self))
      guard let found, found.utf8.count <= Keychain.Name.maximumLength, !found.utf8.contains(0) else {
        return String(replacement)
      }
      return found
    }
    let details = try? ItemDetails(decoding: row.blob(9))
    return StoredItem(
      name: Keychain.Name(service: text(0), account: text(1), group: text(2)), label: text(3),
      created: (try? row.integer(4)) ?? 0, modified: (try? row.integer(5)) ?? 0,
      isThisDeviceOnly: (try? row.integer(6)) != 0, keyName: (try? row.blob(7)) ?? [], details: details,
      hasDamagedDetails: details == nil && !row.isNull(9))
  }
}

/// A condition on the table of items.
struct Filter {
  let sql: String
  let values: [SQLValue]

  /// Whatever is nil matches all. A part that damage has turned into a blob still matches.
  init(service: String?, account: String?, group: String?) {
    let given = [("service", service), ("account", account), ("item_group", group)].compactMap { column, text in
      text.map { (column: column, text: $0) }
    }
    sql = (["1"] + given.map { "\($0.column) IN (?, ?)" }).joined(separator: " AND ")
    values = given.flatMap { [SQLValue.text($0.text), .blob(Array($0.text.utf8))] }
  }

  init(rows: [Int64]) {
    sql = "items.rowid IN (\(rows.map { _ in "?" }.joined(separator: ", ")))"
    values = rows.map(SQLValue.integer)
  }
}

extension EnclaveError {
  /// Whether what was read is at fault, and not the disk, the TPM or the user.
  var isDamage: Bool { [.malformedInput, .verificationFailed, .inputTooLarge, .newerFormat].contains(code) }

  /// Whether it is one item's own lasting trouble, which says nothing of the next.
  var concernsOneItem: Bool { isDamage || [.wrongTPM, .policyNotMet].contains(code) }

  /// The same failure, with the item's name in it.
  func naming(_ name: Keychain.Name) -> EnclaveError {
    message.contains(name.description) ? self : prefixed("Cannot read the secret \(name).")
  }

  fileprivate func asDamage(to name: Keychain.Name) -> EnclaveError {
    guard code != .newerFormat else { return naming(name) }
    return naming(name).leading(
      hint: "Set it again and state its rules, or delete it. A backup of the keychain may still have it.")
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
