import EnclaveCoding
import EnclaveTPMStructures
import FoundationEssentials
import TPMEnclave

// Items by their attributes, as Apple's API and the Secret Service know them.
extension Keychain.Blocking {
  /// It prompts for nothing, and needs no TPM. No item is marked as lost.
  package func entries(matching query: ItemQuery) throws -> [Keychain.Entry] {
    if let agent = AgentKeychain(enclave) { return try agent.entries(matching: query) }
    return try settledStore()?.records(matching: query).map(Keychain.Entry.init) ?? []
  }

  package func value(of item: Keychain.Item, context: AuthenticationContext?) throws -> SecretBytes {
    try secret(item.name, reference: item.details.reference, expecting: nil, context: context)
  }

  /// Throws `alreadyExists` if another item has the same primary key.
  package func add(_ draft: ItemDraft, context: AuthenticationContext?) throws -> Keychain.Item {
    var item = try draft.asItem()
    if let agent = AgentKeychain(enclave) { return try agent.add(draft, context: context) }
    let existing = try settledStore()
    let (recipient, value) = try recipientAndValue(of: draft, &item, existing, context: context)
    item.keyName = recipient.key.tpmName
    guard let store = try existing ?? ItemStore(in: enclave, creating: true) else { throw item.name.absent }
    try store.transaction {
      try store.requireUnique(item)
      item.name = try store.freeName(like: item.name)
      try store.put(item, for: recipient, sealed: value.map { try SealedValue.seal($0, of: item, to: recipient) } ?? [])
    }
    return Keychain.Item(item, under: recipient.key)
  }

  /// Changes every match or none, and returns how many there were. A new value needs no unlock, unless the item needs
  /// a person.
  package func update(_ query: ItemQuery, _ change: ItemChange, context: AuthenticationContext?) throws -> Int {
    try change.value?.requireFitForItem()
    if let agent = AgentKeychain(enclave) { return try agent.update(query, change, context: context) }
    guard let store = try settledStore() else { return 0 }
    return try AuthenticationContext.askingOnce(context) { context in
      try ItemUpdater(self, store, context: context).update(query, change)
    }
  }

  /// Deletes every match or none, and returns how many there were. This needs no TPM.
  package func delete(_ query: ItemQuery) throws -> Int {
    if let agent = AgentKeychain(enclave) { return try agent.delete(query) }
    guard let store = try ItemStore(in: enclave) else { return 0 }
    return try store.transaction {
      let records = try store.records(matching: query)
      // Nothing says that it is one of those that were meant.
      if let unreadable = records.first(where: \.item.hasDamagedDetails) { _ = try unreadable.key.get() }
      // Many apps delete an item before each write, and a chip takes seconds to make the keys again.
      for record in records { try store.remove(record.item.name, keepingClassKey: true) }
      return records.count
    }
  }

  /// A key in the TPM gets its place in `item`, and has no value.
  private func recipientAndValue(
    of draft: ItemDraft, _ item: inout StoredItem, _ store: ItemStore?, context: AuthenticationContext?
  ) throws -> (Recipient, SecretBytes?) {
    var accessControl: AccessControl {
      get throws {
        try draft.details.deviceClass == nil ? draft.accessControl : rulesOnDevice(for: draft.accessControl)
      }
    }
    let key: EnclaveKey
    switch draft.content {
    case .value(let value):
      // Before anyone chooses a password for it.
      try store?.requireUnique(item)
      return (
        try KeyChooser(self, store, context: context).recipient(for: accessControl, guarding: item.name), value
      )
    case .newKey: key = try enclave.blocking.createKey(for: "the key", accessControl: accessControl, context: context)
    case .key(let given):
      key = given
      guard key.wasGeneratedInTPM, !key.isAdopted else {
        throw EnclaveError(.invalidArgument, "Only a key that was made inside the TPM can be an item.")
      }
      try key.checkUsable(context: context)
    }
    var details = item.detailsInEffect
    details.isTPMKey = true
    if details.attributes["klbl"] == .bytes([]) {
      details.attributes["klbl"] = .bytes(try key.publicKey.applicationLabel)
    }
    item.details = details
    item.name = details.preferredName(group: item.name.group, label: item.label)
    return (Recipient(key: key, classKey: nil), nil)
  }
}

extension P256PublicKey {
  /// What Apple labels a key and its public half with.
  package var applicationLabel: [UInt8] {
    get throws { try HashAlgorithm.sha1.hash(point) }
  }
}

extension ItemDraft {
  /// Under its preferred name, and with no key yet.
  fileprivate func asItem() throws -> StoredItem {
    let now = Date.now.milliseconds
    var details = details
    details.reference = try ItemDetails.newReference(created: now)
    details.isTPMKey = false
    try details.validate(under: accessControl)
    if case .value(let value) = content {
      try value.requireFitForItem()
    } else if details.kind != .key {
      throw EnclaveError(.invalidArgument, "Only an item of the class of keys can be a key.")
    }
    let name = details.preferredName(group: group ?? "", label: label)
    try name.validate(label: label)
    return StoredItem(
      name: name, label: label, created: now, modified: now,
      isThisDeviceOnly: accessControl.accessibility.isThisDeviceOnly, keyName: [], details: details)
  }
}

extension SecretBytes {
  func requireFitForItem() throws { guard count <= Keychain.maximumValueLength else { throw Keychain.valueTooLarge } }
}

extension ItemStore {
  /// Another item with the same primary key. The Secret Service has none, and allows twins.
  func duplicate(of item: StoredItem) throws -> StoredItem? {
    guard item.detailsInEffect.kind != .keyring else { return nil }
    return try records(matching: ItemQuery(identityOf: item)).first?.item
  }

  func requireUnique(_ item: StoredItem) throws { if let other = try duplicate(of: item) { throw other.name.taken } }
}
