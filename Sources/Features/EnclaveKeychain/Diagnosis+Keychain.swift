import EnclaveSystem

extension Diagnosis {
  /// Adds a finding for each secret that is in trouble, and one for all the others. A value
  /// that needs nobody is really decrypted.
  package func examineKeychain() throws {
    try checking("keychain") {
      // A machine with no keychain need not have SQLite.
      guard try Files.exists(enclave.paths.keychain), let store = try ItemStore(in: enclave) else { return }
      var fineKeys: Set<[UInt8]> = []
      var fineCount = 0
      for record in try store.records() {
        let name = record.item.name
        let subject = "secret \(name)"
        try checking(subject) {
          _ = try record.key.get()
          guard let (item, key, sealed) = try store.sealedItem(name) else { return }
          if !fineKeys.contains(key.tpmName) {
            let finding = try finding(for: key, guarding: name, subject)
            guard finding?.severity == .fine else { return add(finding) }
            fineKeys.insert(key.tpmName)
          }
          if key.needsNobody {
            _ = try SealedValue.open(sealed, of: item, with: key, context: nil)
          } else {
            _ = try SealedValue.message(sealed, of: item)
          }
          fineCount += 1
        }
      }
      guard fineCount > 0 else { return }
      add(Finding("keychain", fine: "\(fineCount) \(fineCount == 1 ? "secret is" : "secrets are") in order."))
    }
  }

  private func finding(for key: EnclaveKey, guarding name: Keychain.Name, _ subject: String) throws -> Finding? {
    do {
      return try finding(for: key.guarding(name), subject)
    } catch let error as EnclaveError where error.cause == .passcodeRemoved {
      throw error.leading(hint: "Import it from an export, set it again and state its rules, or delete it.")
    }
  }
}
