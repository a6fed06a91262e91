import EnclaveCoding
import FoundationEssentials

extension Keychain.Blocking {
  /// Stores a new item of up to 1 MiB. Throws `alreadyExists` if there is one of that name.
  public func add(
    _ value: Data, for name: Keychain.Name, label: String = "", accessControl: AccessControl = .privateKeyUsage,
    context: AuthenticationContext? = nil
  ) throws {
    try write(
      SecretBytes(value), for: name, mustExist: false, label: label, accessControl: accessControl, context: context)
  }

  /// Replaces an item's value, and its label and rules if given. Throws `notFound` if there is none.
  public func update(
    _ value: Data, for name: Keychain.Name, label: String? = nil, accessControl: AccessControl? = nil,
    context: AuthenticationContext? = nil
  ) throws {
    try write(
      SecretBytes(value), for: name, mustExist: true, label: label, accessControl: accessControl, context: context)
  }

  /// Updates the item, or adds it if there is none.
  public func set(
    _ value: Data, for name: Keychain.Name, label: String? = nil, accessControl: AccessControl? = nil,
    context: AuthenticationContext? = nil
  ) throws {
    try write(SecretBytes(value), for: name, label: label, accessControl: accessControl, context: context)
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
    guard let store = try ItemStore(in: enclave), try store.transaction({ try store.remove(name) }) else {
      throw name.absent
    }
  }

  /// The items that match all that is given, in order of service, account and group. It prompts for nothing.
  public func items(service: String? = nil, account: String? = nil, group: String? = nil) throws -> [Keychain.Item] {
    let lost = LostPasscodes()
    return try (ItemStore(in: enclave)?.items(service: service, account: account, group: group) ?? []).map {
      item, key in
      Keychain.Item(
        name: item.name, label: item.label, created: Date(milliseconds: item.created),
        modified: Date(milliseconds: item.modified), accessControl: item.accessControl(under: key),
        isLost: try lost.includes(key), key: key)
    }
  }

  package func secret(_ name: Keychain.Name, expecting wanted: AccessControl?, context: AuthenticationContext?) throws
    -> SecretBytes
  {
    try name.validate()
    guard let (item, key, sealed) = try ItemStore(in: enclave)?.sealedItem(name) else { throw name.absent }
    if let wanted,
      wanted.rules != key.accessControl.rules || (wanted.accessibility.isThisDeviceOnly && !item.isThisDeviceOnly)
    {
      throw EnclaveError(
        .verificationFailed, "The secret \(name) has other rules than those that were expected.",
        hint: "See `enclave secret list`. Unless you changed them, someone has replaced the item.")
    }
    return try SealedValue.open(sealed, of: item, with: key, context: context)
  }

  /// With `thisDeviceOnly`, `accessControl` has no say in that flag: true sets it, and false leaves it as it is.
  package func write(
    _ value: SecretBytes, for name: Keychain.Name, mustExist: Bool? = nil, label: String?,
    accessControl: AccessControl?, thisDeviceOnly: Bool? = nil, context: AuthenticationContext?
  ) throws {
    try name.validate(label: label)
    guard value.count <= Keychain.maximumValueLength else { throw Keychain.valueTooLarge }
    func check(_ old: StoredItem?) throws {
      if mustExist == true, old == nil { throw name.absent }
      if mustExist == false, old != nil { throw name.taken }
    }
    // The TPM is asked outside the transaction. If the item has got another key by then, this starts again.
    while true {
      let existing = try ItemStore(in: enclave)
      try check(existing?.item(name))
      let kept = accessControl == nil ? try existing?.sealedItem(name) : nil
      let chooser = KeyChooser(enclave, existing, context: context)
      let key =
        try kept.map { try chooser.usable($0.key, guarding: name) }
        ?? chooser.key(for: accessControl ?? .privateKeyUsage, guarding: name)
      guard let store = try existing ?? ItemStore(in: enclave, creating: true) else { continue }
      let isWritten = try store.transaction {
        let (old, now) = (try store.item(name), Date.now.milliseconds)
        try check(old)
        guard accessControl != nil || old?.keyName == kept?.item.keyName else { return false }
        let stated = thisDeviceOnly.map { $0 ? true : nil } ?? accessControl?.accessibility.isThisDeviceOnly
        let item = StoredItem(
          name: name, label: label ?? old?.label ?? "", created: old?.created ?? now, modified: now,
          isThisDeviceOnly: stated ?? old?.isThisDeviceOnly ?? false, keyName: key.tpmName)
        try store.put(item, key: key, sealed: SealedValue.seal(value, of: item, to: key))
        return true
      }
      if isWritten { return }
    }
  }
}

extension Keychain {
  package static let valueTooLarge: EnclaveError = EnclaveError(
    .inputTooLarge, "The value is over the limit of 1 MiB.", hint: "Keep larger things in a wallet or a vault.")
}

extension Keychain.Name {
  fileprivate var absent: EnclaveError {
    EnclaveError(.notFound, "There is no secret \(self).", hint: "See `enclave secret list`.")
  }

  var taken: EnclaveError { EnclaveError(.alreadyExists, "The secret \(self) exists already, and was left alone.") }
}
