import EnclaveCoding
import EnclaveDatabase
import EnclaveSystem
import FoundationEssentials
import Glibc
import TPMEnclave

/// The keychain as the Secret Service has it: collections of items with free attributes.
package final class Keyring: Sendable {
  /// All that a client says of an item.
  package struct Draft: Sendable {
    package let label: String
    package let attributes: [String: String]
    package let value: SecretBytes
    package let contentType: String

    package init(label: String, attributes: [String: String], value: SecretBytes, contentType: String) {
      self.label = label
      self.attributes = attributes
      self.value = value
      self.contentType = contentType
    }

    func details(in collection: String) -> ItemDetails {
      var details = ItemDetails(.keyring, attributes: attributes.mapValues(AttributeValue.text))
      details.collection = collection
      details.contentType = contentType
      return details
    }
  }

  /// What was read from the file since anyone last changed it. Opening it would be most of a warm read.
  private final class Reading {
    static let mostBytesKept: Int = 4 << 20

    let store: ItemStore
    let collections: [KeyringCollection]
    let aliases: [String: String]
    var items: [[UInt8]: SealedItem] = [:]
    var bytesKept: Int = 0
    private let file: ino_t?
    private let generation: Int64

    init?(_ keychain: Keychain.Blocking) throws {
      file = Files.status(of: keychain.enclave.paths.keychain)?.st_ino
      guard let store = try keychain.settledStore() else { return nil }
      self.store = store
      generation = try Self.generation(of: store)
      collections = try store.collections()
      aliases = try store.aliases()
    }

    func isCurrent(at path: String) throws -> Bool {
      try Files.status(of: path)?.st_ino == file && Self.generation(of: store) == generation
    }

    private static func generation(of store: ItemStore) throws -> Int64 {
      try store.database.run("PRAGMA data_version").first?.integer(0) ?? 0
    }
  }

  package let enclave: Enclave
  let keychain: Keychain.Blocking
  private let reading: Monitor<Reading?> = Monitor(nil)

  package init(in enclave: Enclave) throws {
    try enclave.requireOwnHome()
    self.enclave = enclave
    keychain = Keychain(enclave: enclave).blocking.sharing(.resident)
  }

  // MARK: Collections

  package func collections() throws -> [KeyringCollection] { try read { $0.collections } ?? [.login] }

  /// Without a `login` that is neither used nor the default, since some clients prefer it to the default.
  package func collectionsInUse() throws -> [KeyringCollection] {
    let preferred = try collection(aliased: KeyringCollection.defaultAlias)
    return try collections().filter { try $0 != .login || $0 == preferred || !items(in: $0.name).isEmpty }
  }

  package func collection(named name: String) throws -> KeyringCollection? {
    try collections().first { $0.name == name }
  }

  package func collection(aliased alias: String) throws -> KeyringCollection? {
    let implied = alias == KeyringCollection.defaultAlias ? KeyringCollection.login.name : nil
    return try (read { $0.aliases[alias] } ?? implied).flatMap(collection(named:))
  }

  /// One that a client makes locks with the home.
  package func createCollection(label: String, alias: String?) throws -> KeyringCollection {
    try write { store in
      let (stem, taken) = (KeyringCollection.name(for: label.lowercased()), Set(try store.collections().map(\.name)))
      let name =
        ([stem] + (2...taken.count + 2).map { "\(stem.prefix(56))_\($0)" }).first { !taken.contains($0) } ?? stem
      var collection = KeyringCollection(name: name, label: label)
      collection.rules = try AccessControl([], accessibility: .whenUnlocked)
      collection.waitsForPasscode = true
      try store.put(collection)
      if let alias { try store.setAlias(alias, to: collection) }
      return collection
    }
  }

  /// Makes or changes one. With `rules`, its items are encrypted again, which takes whatever they need now.
  @discardableResult
  package func configure(_ name: String, label: String?, rules: AccessControl?, context: AuthenticationContext?) throws
    -> KeyringCollection
  {
    try KeyringCollection.requireName(name)
    let old = try collection(named: name)
    var collection = old ?? KeyringCollection(name: name, label: name)
    collection.label = label ?? collection.label
    collection.modified = Date.now.milliseconds
    if let rules = try rules ?? (old == nil ? AccessControl([], accessibility: .whenUnlocked) : nil) {
      (collection.rules, collection.waitsForPasscode) = (rules, false)
      try collection.validate()
      // Rules that cannot be met are refused now, and not at the first item.
      _ = try enclave.blocking.createKey(for: "the collection", accessControl: rules, usage: .agree, context: context)
      var change = ItemChange()
      change.statedRules = rules
      _ = try keychain.update(ItemQuery(in: name), change, context: context)
    }
    try write { try $0.put(collection) }
    return collection
  }

  package func setAlias(_ alias: String, to collection: KeyringCollection?) throws {
    try write { try $0.setAlias(alias, to: collection) }
  }

  /// With its items and aliases. Where an unused `login` becomes the default in its place, that takes its rules.
  package func delete(_ collection: KeyringCollection) throws {
    let isDefault = try self.collection(aliased: KeyringCollection.defaultAlias) == collection
    var heir = KeyringCollection.login
    let hasHeir =
      try collection.name == heir.name || (isDefault && !collectionsInUse().contains { $0.name == heir.name })
    (heir.rules, heir.waitsForPasscode) = (collection.rules, collection.waitsForPasscode)
    try write { store in
      try store.removeCollection(named: collection.name)
      if hasHeir, heir != .login { try store.put(heir) }
    }
  }

  /// Whether its class waits for an unlock. This needs no TPM.
  package func needsUnlock(_ collection: KeyringCollection) throws -> Bool {
    guard try !collection.waitsForPasscode || enclave.hasPasscodeRecord else { return false }
    return try !enclave.holdsUnlock(for: collection.rules.accessibility)
  }

  /// Asks for what its items need. Only the TPM can check an answer, so this uses their key, or one like it.
  package func authenticate(for name: String, context: AuthenticationContext?) throws {
    if let item = try items(in: name).first(where: \.key.needsPerson) {
      _ = try value(of: item, context: context)
    } else if let rules = try collection(named: name)?.rules {
      let key = try enclave.blocking.createKey(
        for: "the collection", accessControl: rules, usage: .agree, context: context)
      _ = try key.blocking.sharedSecret(with: key.publicKey, context: context)
    }
  }

  // MARK: Items

  /// Newest first. It throws for a damaged one, since a program that finds nothing makes a new key.
  package func items(in collection: String?, matching attributes: [String: String] = [:]) throws -> [Keychain.Item] {
    let records = try read { try $0.store.records(matching: ItemQuery(in: collection, matching: attributes)) } ?? []
    return try records.reversed().map { try Keychain.Entry($0).item.get() }
  }

  package func item(_ reference: [UInt8]) throws -> Keychain.Item? {
    try sealedItem(reference).map { Keychain.Item($0.item, under: $0.key) }
  }

  /// Whether reading it now would take no TPM.
  package func isAtHand(_ item: Keychain.Item) throws -> Bool {
    try sealedItem(item.details.reference).map { keychain.classKeys.holdsKey(for: $0.recipient) } ?? true
  }

  package func value(of item: Keychain.Item, context: AuthenticationContext?) throws -> SecretBytes {
    guard let sealed = try sealedItem(item.details.reference) else { throw item.name.absent }
    return try SealedValue.open(sealed, using: keychain.classKeys, context: context)
  }

  /// It is on disk when this returns. With `replacing`, it takes the place of an item with just those attributes.
  package func store(_ draft: Draft, in collection: KeyringCollection, replacing: Bool, context: AuthenticationContext?)
    throws -> (item: Keychain.Item, isNew: Bool)
  {
    var details = draft.details(in: collection.name)
    if replacing, let old = try twins(of: draft, in: collection.name).first {
      var change = ItemChange(value: draft.value)
      (change.label, change.contentType) = (draft.label, draft.contentType)
      if try keychain.update(ItemQuery(reference: old.details.reference), change, context: context) > 0 {
        return (old, false)
      }
    }
    details.deviceClass = collection.waitsForPasscode ? collection.rules.accessibility.availability : nil
    var new = ItemDraft(.value(draft.value), details, accessControl: collection.rules)
    new.label = draft.label
    return (try keychain.add(new, context: context), true)
  }

  package func change(_ item: Keychain.Item, _ change: ItemChange, context: AuthenticationContext?) throws {
    guard try keychain.update(ItemQuery(reference: item.details.reference), change, context: context) > 0 else {
      throw item.name.absent
    }
  }

  package func delete(_ item: Keychain.Item) throws {
    _ = try keychain.delete(ItemQuery(reference: item.details.reference))
  }

  func twins(of draft: Draft, in collection: String) throws -> [Keychain.Item] {
    try items(in: collection, matching: draft.attributes).filter {
      $0.details.attributes.count == draft.attributes.count
    }
  }

  private func sealedItem(_ reference: [UInt8]) throws -> SealedItem? {
    try read { reading in
      if let kept = reading.items[reference] { return kept }
      var query = ItemQuery(reference: reference)
      query.kind = .keyring
      guard
        let found = try reading.store.records(matching: query).first.flatMap({
          try reading.store.sealedItem($0.item.name)
        })
      else { return nil }
      if reading.bytesKept > Reading.mostBytesKept { (reading.items, reading.bytesKept) = ([:], 0) }
      reading.items[reference] = found
      reading.bytesKept += found.sealed.count + 1024
      return found
    }
  }

  /// Nil where there is no keychain yet.
  private func read<Value>(_ body: (Reading) throws -> Value?) throws -> Value? {
    try reading.withLock { reading in
      if (try? reading?.isCurrent(at: enclave.paths.keychain)) != true {
        reading = nil
        reading = try Reading(keychain)
      }
      return try reading.flatMap(body)
    }
  }

  func write<Value>(_ body: (ItemStore) throws -> Value) throws -> Value {
    guard let store = try ItemStore(in: enclave, creating: true) else {
      throw EnclaveError(.inputOutput, "The keychain was removed as it was being made.")
    }
    return try store.transaction { try body(store) }
  }
}
