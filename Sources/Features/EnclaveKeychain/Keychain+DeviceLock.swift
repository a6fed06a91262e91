import EnclaveSystem
import EnclaveTPMStructures
import TPMEnclave

// A phone with no passcode counts as unlocked, and its apps ask for `whenUnlocked` by habit. So an item with a device
// class is bound to the TPM alone while the home has no passcode, and is moved under its class once there is one.
extension Keychain.Blocking {
  /// False only for a home in which nothing records a passcode. One that has lost its record is an error.
  package func hasPasscode() throws -> Bool {
    if let agent = AgentKeychain(enclave) { return try agent.owner().hasPasscode }
    if try enclave.hasPasscodeRecord { return true }
    try enclave.requireNoUnrecordedPasscode(among: ItemStore(in: enclave)?.readableKeys() ?? [])
    return false
  }

  /// A digest of the enrolled fingerprints, or why none can be asked for.
  package func enrolledPrints() throws -> Result<[UInt8], EnclaveError> {
    if let agent = AgentKeychain(enclave) { return try agent.owner().prints }
    do { return .success(try enclave.presenceToPin(.currentSet)?.enrolledSet ?? []) } catch let error as EnclaveError {
      return .failure(error)
    }
  }

  /// The rules that something new gets, when an app asks for `wanted`.
  package func rulesOnDevice(for wanted: AccessControl) throws -> AccessControl {
    try wanted.onDevice(hasPasscode: hasPasscode)
  }

  /// Moves the items that waited for a passcode under their class, and returns them. One that does not open stays.
  @discardableResult
  package func guardWaitingItems() throws -> [Keychain.Name] { try ItemStore(in: enclave).map(guardWaitingItems) ?? [] }

  /// The keys, and any items, that lack the class that was asked for.
  package func unguardedItems() throws -> [Keychain.Item] {
    try ItemStore(in: enclave)?.records().compactMap { try? Keychain.Entry($0).item.get() }.filter(\.isUnguarded) ?? []
  }

  /// The items that a phone would keep when its passcode is removed.
  package func itemsToMoveBack() throws -> [Keychain.Item] {
    guard let indices = try enclave.pinnedIndices(), let store = try ItemStore(in: enclave) else { return [] }
    return try store.records().compactMap { try? Keychain.Entry($0).item.get() }.filter { item in
      item.key.pinnedIndices == indices && item.stored.isMovable(under: item.key)
        && item.details.deviceClass?.canBePutOff == true
    }
  }

  /// Moves `items` out from under the passcode, which takes an unlock, and only then runs `removal`. If either fails,
  /// they are guarded again.
  package func movingBack<Value>(
    _ items: [Keychain.Item], context: AuthenticationContext?, then removal: () throws -> Value
  )
    throws -> Value
  {
    guard !items.isEmpty, let store = try ItemStore(in: enclave) else { return try removal() }
    defer { _ = try? guardWaitingItems(in: store) }
    return try enclave.whileLocked(enclave.paths.keychainMoveLock) {
      try AuthenticationContext.askingOnce(context) { context in
        var query = ItemQuery(nil)
        query.references = items.map(\.details.reference)
        _ = try ItemUpdater(self, store, movingUnderPasscode: false, context: context).update(query, ItemChange())
      }
      return try removal()
    }
  }

  /// The store, once its waiting items are guarded. The passcode may have been set by a program that has no keychain.
  func settledStore() throws -> ItemStore? {
    guard let store = try ItemStore(in: enclave) else { return nil }
    // A read-only home can still be read, and a check-up names what is left.
    _ = try? guardWaitingItems(in: store)
    return store
  }

  private func guardWaitingItems(in store: ItemStore) throws -> [Keychain.Name] {
    guard try store.hasRecord(with: .awaitsPasscode), try enclave.hasPasscodeRecord else { return [] }
    // Whoever holds it is guarding them already, or is about to remove the passcode.
    let lock = try FileLock(path: enclave.paths.keychainMoveLock)
    guard try lock.acquire(until: Deadline(after: .zero)) else { return [] }
    defer { withExtendedLifetime(lock) {} }
    let updater = ItemUpdater(self, store, movingUnderPasscode: true, context: nil)
    return try store.records(with: .awaitsPasscode).compactMap { record in
      do {
        let count = try updater.update(ItemQuery(reference: record.item.detailsInEffect.reference), ItemChange())
        return count > 0 ? record.item.name : nil
      } catch let error as EnclaveError where error.isDamage {
        return nil
      }
    }
  }
}

extension AccessControl {
  /// These rules, less a class that has to wait for a passcode. What needs a person never waits, and so fails.
  func onDevice(hasPasscode: () throws -> Bool) rethrows -> AccessControl {
    guard rules.user == .none, rules.availability.canBePutOff, try !hasPasscode() else { return self }
    return AccessControl(
      KeyRules(pcrs: rules.pcrs, boot: rules.boot, hasPassword: rules.hasPassword),
      isThisDeviceOnly: accessibility.isThisDeviceOnly)
  }
}

extension KeyRules.Availability {
  fileprivate var canBePutOff: Bool { self == .afterFirstUnlock || self == .whenUnlocked }
}
