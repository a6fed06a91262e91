import EnclaveCoding
import EnclaveDatabase
import FoundationEssentials
import TPMEnclave

/// A named set of the Secret Service's items, with the rules that new ones get.
package struct KeyringCollection: Equatable, Sendable {
  private enum Tag {
    static let label: UInt8 = 1
    static let rules: UInt8 = 2
    static let waitsForPasscode: UInt8 = 3
    static let created: UInt8 = 4
    static let modified: UInt8 = 5
  }

  /// It exists before anything is stored, and is the default until another is made that.
  package static let login: KeyringCollection = KeyringCollection(name: "login", label: "Login", created: 0)
  package static let defaultAlias: String = "default"
  private static let longestName: Int = 64

  package let name: String
  package var label: String
  package var rules: AccessControl = .privateKeyUsage
  /// Whether nobody stated the rules, so that a home with no passcode counts as unlocked.
  package var waitsForPasscode: Bool = false
  /// Milliseconds since 1970.
  package let created: Int64
  package var modified: Int64

  package init(name: String, label: String, created: Int64 = Date.now.milliseconds) {
    self.name = name
    self.label = label
    self.created = created
    modified = created
  }

  /// Names and aliases are parts of paths on D-Bus.
  package static func requireName(_ name: String) throws {
    guard name != self.name(for: name) else { return }
    throw EnclaveError(
      .invalidArgument, "A collection's name or alias has up to \(longestName) letters, digits and underscores.")
  }

  package static func name(for label: String) -> String {
    let fitted = label.unicodeScalars.prefix(longestName).map(Character.init).map {
      $0.isASCII && ($0.isLetter || $0.isNumber) ? $0 : "_"
    }
    return fitted.isEmpty ? "_" : String(fitted)
  }

  func validate() throws {
    try Self.requireName(name)
    try Keychain.Name(service: "", account: "").validate(label: label)
    guard !rules.flags.contains(.applicationPassword) else {
      throw EnclaveError(.invalidArgument, "A collection cannot have a password.", hint: "Use the passcode.")
    }
  }

  func encoded() throws -> [UInt8] {
    try validate()
    var fields = Fields()
    fields.put(Tag.label, Array(label.utf8))
    fields.put(Tag.rules, rules.encoded)
    fields.put(Tag.waitsForPasscode, waitsForPasscode ? [] : nil)
    fields.put(Tag.created, signed: created)
    fields.put(Tag.modified, signed: modified)
    return try fields.encoded()
  }

  init(name: String, decoding bytes: [UInt8]) throws {
    var fields = try Fields(decoding: bytes[...])
    try self.init(name: name, label: fields.takeText(Tag.label), created: fields.takeSigned(Tag.created))
    rules = try AccessControl(decoding: fields.take(Tag.rules))
    waitsForPasscode = fields.takeIfPresent(Tag.waitsForPasscode) != nil
    modified = try fields.takeSigned(Tag.modified)
    try fields.finish()
  }
}

extension ItemStore {
  func collections() throws -> [KeyringCollection] {
    let stored = try rows("SELECT name, fields FROM collections ORDER BY rowid").map { row in
      try RecordFormat.reading("A collection", remedy: "Restore the keychain from a backup.") {
        try KeyringCollection(name: row.text(0), decoding: row.blob(1))
      }
    }
    return stored.contains { $0.name == KeyringCollection.login.name } ? stored : [.login] + stored
  }

  /// The name of each alias's collection.
  func aliases() throws -> [String: String] {
    Dictionary(try rows("SELECT alias, name FROM aliases").map { try ($0.text(0), $0.text(1)) }) { $1 }
  }

  /// Inside a transaction, as are those below.
  func put(_ collection: KeyringCollection) throws {
    try database.migrate(to: 2)
    try database.run(
      "INSERT INTO collections VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET fields = ?2",
      [.text(collection.name), .blob(collection.encoded())])
  }

  func setAlias(_ alias: String, to collection: KeyringCollection?) throws {
    try KeyringCollection.requireName(alias)
    try database.migrate(to: 2)
    try database.run("DELETE FROM aliases WHERE alias = ?", [.text(alias)])
    guard let collection else { return }
    try put(collection)
    try database.run("INSERT INTO aliases VALUES (?, ?)", [.text(alias), .text(collection.name)])
  }

  func removeCollection(named name: String) throws {
    guard try isSecondFormat() else { return }
    for record in try records(matching: ItemQuery(in: name)) where !record.item.hasDamagedDetails {
      try remove(record.item.name)
    }
    try database.run("DELETE FROM collections WHERE name = ?", [.text(name)])
  }

  /// An item from elsewhere must not arrive in a collection that nobody can see.
  func ensureCollection(of item: StoredItem, rules: AccessControl) throws {
    guard let details = item.details, details.kind == .keyring else { return }
    guard try !collections().contains(where: { $0.name == details.collection }) else { return }
    var collection = KeyringCollection(name: details.collection, label: details.collection)
    collection.rules = try AccessControl(
      rules.flags.subtracting(.applicationPassword),
      accessibility: details.deviceClass.map { .init($0) } ?? rules.accessibility,
      pcrs: rules.pcrs, boot: rules.boot)
    collection.waitsForPasscode = details.deviceClass != nil
    try put(collection)
  }

  private func rows(_ sql: String) throws -> [Row] {
    try database.snapshot { try isSecondFormat() ? database.run(sql) : [] }
  }
}

extension ItemQuery {
  /// The Secret Service's items in one collection, or with nil in all.
  init(in collection: String?, matching attributes: [String: String] = [:]) {
    self.init(.keyring, attributes: attributes.mapValues(AttributeValue.text))
    self.collection = collection
  }
}
