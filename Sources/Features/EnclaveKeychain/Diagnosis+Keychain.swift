import EnclaveCoding
import EnclaveSystem

extension Diagnosis {
  /// Adds a finding for each secret that is in trouble, and one for all the others. A value
  /// that needs nobody is really decrypted.
  package func examineKeychain() throws {
    try checking("keychain") {
      // A machine with no keychain need not have SQLite.
      guard try Files.exists(enclave.paths.keychain) else { return }
      guard let store = try ItemStore(in: enclave) else { return add(emptyKeychain) }
      var fineKeys: Set<[UInt8]> = []
      var fineCount = 0
      let (classKeys, hasPasscode) = (ClassKeyCache(), (try? enclave.hasPasscodeRecord) == true)
      for record in try store.records() {
        let name = record.item.name
        let subject = "secret \(name)"
        try checking(subject) {
          _ = try record.key.get()
          guard let stored = try store.sealedItem(name), case let key = stored.key else { return }
          if !fineKeys.contains(key.tpmName) {
            let finding = try finding(for: key, guarding: name, subject)
            guard finding?.severity == .fine else { return add(finding) }
            fineKeys.insert(key.tpmName)
          }
          if !stored.item.isTPMKey {
            _ = try SealedValue.message(of: stored)
            if key.needsNobody { _ = try SealedValue.open(stored, using: classKeys, context: nil) }
          }
          guard !hasPasscode || !stored.item.isUnguarded(under: key) else {
            return add(Self.unguarded(stored, subject))
          }
          fineCount += 1
        }
      }
      guard fineCount > 0 else { return }
      add(Finding("keychain", fine: "\(fineCount) \(fineCount == 1 ? "secret is" : "secrets are") in order."))
    }
  }

  /// Nothing tells a file that was emptied from one whose first write was cut short.
  private var emptyKeychain: Finding {
    Finding(
      "keychain", warning: "Its file is there, but is blank: \(enclave.paths.keychain.printable)",
      hint: "If it ever held a secret, put back a copy, or import an export. Otherwise the first secret sets it up.")
  }

  private static func unguarded(_ stored: SealedItem, _ subject: String) -> Finding {
    let wanted = stored.item.accessibility(under: stored.key)
    return Finding(
      subject, warning: "It asked for \(wanted) before the home had a passcode, and works while the home is locked.",
      hint: stored.item.isMovable(under: stored.key)
        ? "The next use of the keychain moves it, if the home can be written to."
        : "Its rules cannot change. Have its app make a new one.")
  }

  private func finding(for key: EnclaveKey, guarding name: Keychain.Name, _ subject: String) throws -> Finding? {
    do {
      return try finding(for: key.guarding(name), subject)
    } catch let error as EnclaveError where error.cause == .passcodeRemoved {
      throw error.leading(hint: "Import it from an export, set it again and state its rules, or delete it.")
    }
  }
}
