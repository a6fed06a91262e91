import EnclaveCoding
import FoundationEssentials

extension Keychain.Blocking {
  /// Stores a new item of up to 1 MiB. Throws `alreadyExists` if there is one of that name.
  public func add(
    _ value: Data, for name: Keychain.Name, label: String = "", accessControl: AccessControl = .privateKeyUsage,
    context: AuthenticationContext? = nil
  ) throws {
    try write(
      SecretBytes(value), for: name, Keychain.Change(.add, label: label, accessControl: accessControl), context: context
    )
  }

  /// Replaces an item's value, and its label and rules if given. Throws `notFound` if there is none.
  public func update(
    _ value: Data, for name: Keychain.Name, label: String? = nil, accessControl: AccessControl? = nil,
    context: AuthenticationContext? = nil
  ) throws {
    try write(
      SecretBytes(value), for: name, Keychain.Change(.update, label: label, accessControl: accessControl),
      context: context)
  }

  /// Updates the item, or adds it if there is none.
  public func set(
    _ value: Data, for name: Keychain.Name, label: String? = nil, accessControl: AccessControl? = nil,
    context: AuthenticationContext? = nil
  ) throws {
    try write(
      SecretBytes(value), for: name, Keychain.Change(.addOrUpdate, label: label, accessControl: accessControl),
      context: context)
  }

  /// An item's value. With `expecting`, an item that has other rules is refused before any prompt.
  public func get(
    _ name: Keychain.Name, expecting accessControl: AccessControl? = nil, context: AuthenticationContext? = nil
  ) throws -> Data {
    try secret(name, expecting: accessControl, context: context).withUnsafeBytes { Data($0) }
  }

  /// Deletes an item, and overwrites its place in the file. This needs no TPM.
  public func delete(_ name: Keychain.Name) throws {
    try name.validate()
    if let agent = AgentKeychain(enclave) { return try agent.delete(name) }
    guard let store = try ItemStore(in: enclave), try store.transaction({ try store.remove(name) }) else {
      throw name.absent
    }
  }

  /// The items that match all that is given, in order of service, account and group. It prompts for nothing. It throws
  /// if one of them is damaged: `entries` lists the rest beside it.
  public func items(service: String? = nil, account: String? = nil, group: String? = nil) throws -> [Keychain.Item] {
    try entries(service: service, account: account, group: group).map { try $0.item.get() }
  }

  /// As `items`, but an item whose row or key is damaged is listed with its error.
  public func entries(service: String? = nil, account: String? = nil, group: String? = nil) throws -> [Keychain.Entry] {
    try entriesWithKeys(service: service, account: account, group: group).filter {
      (try? $0.item.get())?.details.kind != .key
    }
  }

  /// As `entries`, with the items that are keys.
  package func entriesWithKeys(service: String? = nil, account: String? = nil, group: String? = nil) throws
    -> [Keychain.Entry]
  {
    try reduceEntries(service: service, account: account, group: group, into: []) { $0.append($1) }
  }

  /// The same, holding one at a time.
  package func reduceEntries<Value>(
    service: String?, account: String?, group: String?, into start: Value, _ add: (inout Value, Keychain.Entry) -> Void
  ) throws -> Value {
    if let agent = AgentKeychain(enclave) {
      return try agent.entries(service: service, account: account, group: group).reduce(into: start, add)
    }
    let lost = LostPasscodes()
    return try ItemStore(in: enclave)?.reduceRecords(service: service, account: account, group: group, into: start) {
      add(&$0, try Keychain.Entry($1, isLost: lost.includes))
    } ?? start
  }

  /// Whether there is such an item, damaged or not. This needs no TPM.
  package func contains(_ name: Keychain.Name) throws -> Bool {
    guard let agent = AgentKeychain(enclave) else { return try ItemStore(in: enclave)?.item(name) != nil }
    return try !agent.entries(service: name.service, account: name.account, group: name.group).isEmpty
  }

  package func isKey(_ name: Keychain.Name) throws -> Bool {
    guard let agent = AgentKeychain(enclave) else {
      return try ItemStore(in: enclave)?.item(name)?.details?.kind == .key
    }
    return try agent.entries(service: name.service, account: name.account, group: name.group).contains {
      (try? $0.item.get())?.details.kind == .key
    }
  }

  /// The items that removing the passcode would destroy. Nothing says what a damaged one depends on.
  package func namesNeedingPasscode() throws -> [Keychain.Name] {
    guard let indices = try enclave.pinnedIndices(), let store = try ItemStore(in: enclave) else { return [] }
    return try store.records().filter { (try? $0.key.get())?.pinnedIndices == indices }.map(\.item.name)
  }

  /// With `reference`, another item that has taken the name counts as none.
  package func secret(
    _ name: Keychain.Name, reference: [UInt8]? = nil, expecting wanted: AccessControl?, context: AuthenticationContext?
  ) throws -> SecretBytes {
    try name.validate()
    if let agent = AgentKeychain(enclave) {
      return try agent.secret(name, reference: reference, expecting: wanted, context: context)
    }
    guard let stored = try settledStore()?.sealedItem(name), case (let item, let key) = (stored.item, stored.key),
      reference == nil || reference == item.detailsInEffect.reference
    else { throw name.absent }
    if let wanted,
      wanted.rules != key.accessControl.rules || (wanted.accessibility.isThisDeviceOnly && !item.isThisDeviceOnly)
    {
      throw EnclaveError(
        .verificationFailed, "The secret \(name) has other rules than those that were expected.",
        cause: .secretHasOtherRules, hint: "Unless you changed them, someone has replaced the item.")
    }
    return try SealedValue.open(stored, using: classKeys, context: context)
  }

  package func write(
    _ value: SecretBytes, for name: Keychain.Name, _ change: Keychain.Change, context: AuthenticationContext?
  ) throws {
    try name.validate(label: change.label)
    try value.requireFitForItem()
    if let agent = AgentKeychain(enclave) { return try agent.write(value, for: name, change, context: context) }
    while try !attemptToWrite(value, for: name, change, context: context) {}
  }

  /// The TPM is asked outside the transaction. Returns false if the item has got another key meanwhile.
  private func attemptToWrite(
    _ value: SecretBytes, for name: Keychain.Name, _ change: Keychain.Change, context: AuthenticationContext?
  ) throws -> Bool {
    let existing = try settledStore()
    try change.kind.check(existing?.item(name), named: name)
    let keepsRules = change.accessControl == nil
    let kept = keepsRules ? try existing?.sealedItem(name) : nil
    let accessControl = change.accessControl ?? kept?.key.accessControl ?? .privateKeyUsage
    try change.offeredSecrets.requireUse(by: [accessControl], of: "the secret \(name)")
    let chooser = KeyChooser(self, existing, context: context)
    let recipient =
      try kept.map { try chooser.recipient(keeping: $0.key, guarding: name) }
      ?? chooser.recipient(for: accessControl, guarding: name)
    guard let store = try existing ?? ItemStore(in: enclave, creating: true) else { return false }
    return try store.transaction {
      let old = try store.item(name)
      try change.kind.check(old, named: name)
      if keepsRules, old?.keyName != kept?.item.keyName { return false }
      let item = change.applied(to: old, named: name, under: recipient.key)
      try store.put(item, for: recipient, sealed: SealedValue.seal(value, of: item, to: recipient))
      return true
    }
  }
}

extension Keychain {
  /// What a write does to an item, apart from its value. Whatever is nil stays as it is.
  package struct Change {
    /// The raw values are the agent's protocol's.
    package enum Kind: UInt8 {
      case add, update, addOrUpdate

      fileprivate func check(_ old: StoredItem?, named name: Name) throws {
        if self == .update, old == nil { throw name.absent }
        if self == .add, old != nil { throw name.taken }
        if old?.details?.kind == .key { throw name.takenByKey }
      }
    }

    /// Whether the item may leave this device in an export.
    package enum Export {
      case allowed, forbidden
    }

    let kind: Kind
    let label: String?
    let accessControl: AccessControl?
    /// At first what the access control's class says.
    package var export: Export?
    /// The write is refused unless the item will need these.
    package var offeredSecrets: OfferedSecrets = []

    package init(_ kind: Kind, label: String?, accessControl: AccessControl?) {
      self.kind = kind
      self.label = label
      self.accessControl = accessControl
      export = accessControl.map { $0.accessibility.isThisDeviceOnly ? .forbidden : .allowed }
    }

    fileprivate func applied(to old: StoredItem?, named name: Name, under key: EnclaveKey) -> StoredItem {
      let now = Date.now.milliseconds
      var details = old?.details
      // Rules that are stated hold whether the home has a passcode or not.
      if accessControl != nil { details?.deviceClass = nil }
      return StoredItem(
        name: name, label: label ?? old?.label ?? "", created: old?.created ?? now, modified: now,
        isThisDeviceOnly: export.map { $0 == .forbidden } ?? old?.isThisDeviceOnly ?? false, keyName: key.tpmName,
        details: details)
    }
  }
}

extension Keychain {
  package static let valueTooLarge: EnclaveError = EnclaveError(
    .inputTooLarge, "The value is over the limit of 1 MiB.", hint: "Keep larger things in a wallet or a vault.")
}

extension Keychain.Name {
  var absent: EnclaveError {
    EnclaveError(
      .notFound, "There is no secret \(self).", cause: .noSuchSecret, hint: "Check its service, account and group.")
  }

  var takenByKey: EnclaveError {
    EnclaveError(.alreadyExists, "The item \(self) is an app's key, and was left alone.", hint: "Choose another name.")
  }

  var taken: EnclaveError { EnclaveError(.alreadyExists, "The secret \(self) exists already, and was left alone.") }
}
