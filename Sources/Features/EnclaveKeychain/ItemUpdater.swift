import EnclaveCoding
import EnclaveTPMStructures
import FoundationEssentials
import TPMEnclave

/// Changes the items that a query finds. The TPM and the user are asked outside the transaction, which then checks that
/// nobody else has changed any of them.
final class ItemUpdater {
  private struct Plan {
    let old: SealedItem
    var new: StoredItem
    let recipient: Recipient
    /// Nil where the ciphertext stays as it is.
    let value: SecretBytes?
  }

  private let keychain: Keychain.Blocking
  private let store: ItemStore
  private let context: AuthenticationContext?
  private let chooser: KeyChooser
  private let classKeys: ClassKeyCache
  /// Whether the home counts as having a passcode. Nil until that is needed.
  private var hasPasscode: Bool?
  /// Whether items only change their class, which is no edit of theirs.
  private let isMove: Bool

  /// `movingUnderPasscode` makes it a move of items under their class, or out from under it.
  init(
    _ keychain: Keychain.Blocking, _ store: ItemStore, movingUnderPasscode: Bool? = nil, context: AuthenticationContext?
  ) {
    self.keychain = keychain
    self.store = store
    self.context = context
    chooser = KeyChooser(keychain, store, context: context)
    classKeys = keychain.classKeys
    hasPasscode = movingUnderPasscode
    isMove = movingUnderPasscode != nil
  }

  func update(_ query: ItemQuery, _ change: ItemChange) throws -> Int {
    while true {
      let found = try store.records(matching: query).compactMap { try store.sealedItem($0.item.name) }
      let plans = try found.filter { query.matches($0.item, under: $0.key) }.map { try plan(change, for: $0) }
      if try plans.isEmpty || store.transaction({ try carryOut(plans) }) { return plans.count }
    }
  }

  private func plan(_ change: ItemChange, for old: SealedItem) throws -> Plan {
    var new = try applying(change, to: old)
    guard !new.isTPMKey else {
      guard change.value == nil, try wantedRules(change, for: old) == wantedRules(ItemChange(), for: old) else {
        throw EnclaveError(.invalidArgument, "A key in the TPM cannot be given another value or other rules.")
      }
      return Plan(old: old, new: new, recipient: old.recipient, value: nil)
    }
    let statesRules = isMove || change.statedRules != nil || change.flags != nil || change.accessibility != nil
    let rules =
      try change.statedRules ?? (statesRules ? rulesOnDevice(wantedRules(change, for: old)) : old.key.accessControl)
    let keepsRules = rules.rules == old.key.accessControl.rules
    if keepsRules, change.value == nil, try SealedValue.heading(of: new) == SealedValue.heading(of: old.item) {
      return Plan(old: old, new: new, recipient: old.recipient, value: nil)
    }
    // As on a phone, whoever changes a guarded item has to pass its guard.
    let present =
      change.value == nil || old.key.needsPerson ? try SealedValue.open(old, using: classKeys, context: context) : nil
    let value = change.value ?? present
    // Stated rules get a key that works now, but a password stays the one that it was.
    let recipient =
      try keepsRules && (!statesRules || old.key.needsPassword)
      ? chooser.recipient(keeping: old.key, guarding: new.name) : chooser.recipient(for: rules, guarding: new.name)
    new.keyName = recipient.key.tpmName
    return Plan(old: old, new: new, recipient: recipient, value: value)
  }

  private func applying(_ change: ItemChange, to old: SealedItem) throws -> StoredItem {
    var (new, details) = (old.item, old.item.detailsInEffect)
    let kept = change.replacesAttributes ? ItemDetails(details.kind, attributes: [:]).attributes : details.attributes
    details.attributes = kept.merging(change.attributes) { $1 }
    details.contentType = change.contentType ?? details.contentType
    details.deviceClass = change.statedRules == nil ? change.accessibility?.availability ?? details.deviceClass : nil
    try details.validate(under: wantedRules(change, for: old))
    new.details = old.item.details == nil && details == old.item.detailsInEffect ? nil : details
    new.label = change.label ?? new.label
    new.isThisDeviceOnly = change.accessibility?.isThisDeviceOnly ?? new.isThisDeviceOnly
    if !isMove { new.modified = Date.now.milliseconds }
    let group = change.group ?? new.name.group
    if details.identity != old.item.detailsInEffect.identity || !group.utf8.elementsEqual(new.name.group.utf8) {
      new.name = details.preferredName(group: group, label: new.label)
      new.details = details
    }
    try new.name.validate(label: new.label)
    return new
  }

  private func wantedRules(_ change: ItemChange, for old: SealedItem) throws -> AccessControl {
    let present = old.key.accessControl
    return try AccessControl(
      change.flags ?? present.flags, accessibility: change.accessibility ?? old.item.accessibility(under: old.key),
      pcrs: present.pcrs, boot: present.boot)
  }

  private func rulesOnDevice(_ wanted: AccessControl) throws -> AccessControl {
    try wanted.onDevice {
      hasPasscode = try hasPasscode ?? keychain.hasPasscode()
      return hasPasscode == true
    }
  }

  /// False, with nothing done, if an item is no longer as it was read.
  private func carryOut(_ plans: [Plan]) throws -> Bool {
    for old in plans.map(\.old) {
      guard let present = try store.sealedItem(old.item.name), present.sealed == old.sealed,
        present.item.details == old.item.details, present.item.label == old.item.label
      else { return false }
    }
    for plan in plans { try store.remove(plan.old.item.name) }
    // Those that keep their name go first, since their ciphertext may be bound to it.
    let (staying, renamed) = (
      plans.filter { $0.new.name == $0.old.item.name }, plans.filter { $0.new.name != $0.old.item.name }
    )
    for var plan in staying + renamed {
      if plan.new.name != plan.old.item.name
        || plan.new.detailsInEffect.identity != plan.old.item.detailsInEffect.identity
      {
        try store.requireUnique(plan.new)
      }
      plan.new.name = try store.freeName(like: plan.new.name)
      let sealed = try plan.value.map { try SealedValue.seal($0, of: plan.new, to: plan.recipient) } ?? plan.old.sealed
      try store.put(plan.new, for: plan.recipient, sealed: sealed)
    }
    return true
  }
}
