import EnclaveCoding

extension Vault {
  /// Finds the key of a current record, or with `everySide` of each. A replaced passphrase opens nothing, since it
  /// would show notes as they were before the change.
  /// When `renewing`, an unlock does not count, or any process could keep the vault open for ever, or take it over.
  func open(everySide: Bool = false, renewing: Bool = false) throws -> OpenVault {
    let (folder, caches) = (VaultFolder(path), KeyCaches(self))
    let records = try Records(in: folder)
    var (sides, keys): ([Record], VaultKeys) = ([], [:])
    var closed: [Record] { records.current.filter { keys[$0.identifier] == nil } }
    var isEnough: Bool { closed.isEmpty || (!everySide && !sides.isEmpty) }
    func take(_ key: SecretBytes?, of record: Record) throws {
      guard keys[record.identifier] == nil, let all = try key.flatMap(record.keys(under:)) else { return }
      sides.append(record)
      keys.merge(all) { first, _ in first }
    }
    func take(passphrase: SecretBytes) throws {
      for (record, key) in try Throttle(records, enclave).trying(passphrase) {
        try take(key, of: record)
        // The caches are a convenience, and must not stand between a user and their notes.
        try? caches.refresh(for: record, keys: keys)
      }
    }

    for passphrase in passphrases { try take(passphrase: passphrase) }
    for record in closed where !renewing { try take(caches.unlocked(record.identifier)?.value, of: record) }
    var rememberedFailure: EnclaveError?
    for record in closed where !isEnough {
      do { try take(caches.recall(record.identifier), of: record) } catch let error as EnclaveError
        where ![.authenticationFailed, .authenticationCancelled].contains(error.code)
      {
        rememberedFailure = error
      }
    }
    while !isEnough {
      let isStale = try closed.flatMap(\.ancestors).contains(where: caches.holds)
      let message = Self.request(for: closed, in: self, isStale: isStale, isAnotherSide: !sides.isEmpty)
      guard let passphrase = try context?.ask(for: .passphrase, message) else {
        let hint = "Give the passphrase, or a context that can ask for it."
        throw rememberedFailure?.leading(to: .rememberedKeyFailed, hint: "The passphrase still opens the vault.")
          ?? records.diskFailure ?? EnclaveError(.authenticationRequired, message, cause: .needsPassphrase, hint: hint)
      }
      let before = sides.count
      try take(passphrase: passphrase)
      guard sides.count > before else {
        throw EnclaveError(.authenticationFailed, "That passphrase is of a side of the vault that is open already.")
      }
    }
    return OpenVault(folder: folder, records: records, sides: sides, keys: keys)
  }

  private static func request(for closed: [Record], in vault: Vault, isStale: Bool, isAnotherSide: Bool) -> String {
    let subject = "The vault \(vault.path.printable)"
    let hints = closed.map(\.hint).filter { !$0.isEmpty }.map { " Hint: \($0.printable)" }.joined()
    if isAnotherSide {
      return "\(subject) had its passphrase changed in two places, and needs the other one too.\(hints)"
    }
    return (isStale ? "\(subject) has a new passphrase, which is needed once." : "\(subject) needs its passphrase.")
      + hints
  }
}
