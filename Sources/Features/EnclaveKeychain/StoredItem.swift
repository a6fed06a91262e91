import EnclaveCoding
import EnclaveTPMStructures
import TPMEnclave

/// An item's rows, less its ciphertext.
struct StoredItem {
  var name: Keychain.Name
  var label: String
  /// Milliseconds since 1970.
  var created: Int64
  var modified: Int64
  var isThisDeviceOnly: Bool
  /// The Name in the TPM of the key that it is encrypted to, or that it is.
  var keyName: [UInt8]
  /// Nil for an item that has only a name, as all have in the first format.
  var details: ItemDetails?
  var hasDamagedDetails: Bool = false

  var detailsInEffect: ItemDetails { details ?? ItemDetails(impliedBy: name, created: created) }
  var isTPMKey: Bool { details?.isTPMKey ?? false }

  /// The rules are the key's, which the TPM enforces, and not a column's.
  func accessControl(under key: EnclaveKey) -> AccessControl {
    AccessControl(key.accessControl.rules, isThisDeviceOnly: isThisDeviceOnly)
  }

  /// The class that was asked for.
  func accessibility(under key: EnclaveKey) -> AccessControl.Accessibility {
    .init(details?.deviceClass ?? key.accessControl.rules.availability, isThisDeviceOnly: isThisDeviceOnly)
  }

  /// Whether it was made in a home with no passcode, and still lacks the class that was asked for.
  func isUnguarded(under key: EnclaveKey) -> Bool {
    accessibility(under: key).availability != key.accessControl.rules.availability
  }

  /// Whether it can change its class with nobody's help. A key's policy is fixed.
  func isMovable(under key: EnclaveKey) -> Bool { !isTPMKey && !key.needsPerson }
}

/// An item as the database has it, damaged or not.
struct ItemRecord {
  /// Of a damaged row, as much as can be read.
  let item: StoredItem
  /// The item's key, or the damage to its row or its key. The error names the item.
  let key: Result<EnclaveKey, EnclaveError>
}

extension Keychain.Item {
  init(_ stored: StoredItem, under key: EnclaveKey, isLost: Bool = false) {
    var key = key
    if stored.isTPMKey { key.itemReference = stored.details?.reference }
    self.init(
      name: stored.name, label: stored.label, created: .init(milliseconds: stored.created),
      modified: .init(milliseconds: stored.modified), accessControl: stored.accessControl(under: key), isLost: isLost,
      key: key, stored: stored)
  }

  package var details: ItemDetails { stored.detailsInEffect }
  /// That of `details`, which is dear to make for an item that has none stored.
  package var kind: ItemDetails.Kind { stored.details?.kind ?? .genericPassword }
  /// The class that was asked for, which `accessControl` has only once the home has a passcode.
  package var accessibility: AccessControl.Accessibility { stored.accessibility(under: key) }
  package var isUnguarded: Bool { stored.isUnguarded(under: key) }
}

extension Keychain.Entry {
  package init(_ item: Keychain.Item) { self.init(name: item.name, item: .success(item)) }

  init(_ record: ItemRecord) { self.init(record) { _ in false } }

  init(_ record: ItemRecord, isLost: (EnclaveKey) throws -> Bool) rethrows {
    switch record.key {
    case .failure(let error): self.init(name: record.item.name, item: .failure(error))
    case .success(let key):
      self.init(name: record.item.name, item: .success(Keychain.Item(record.item, under: key, isLost: try isLost(key))))
    }
  }
}
