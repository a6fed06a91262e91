import EnclaveSystem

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
        let hint = "Pass it with --passphrase-file."
        throw rememberedFailure.map {
          EnclaveError($0.code, $0.message, hint: "The passphrase still opens the vault. \(hint)")
        }
          ?? EnclaveError(.authenticationRequired, message, hint: hint)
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

/// Blocks entry for a moment after three wrong passphrases, in all of this user's processes. It slows someone at the
/// keyboard; against someone with a copy of the folder there is only scrypt.
private struct Throttle {
  private static let tries: UInt8 = 3
  private static let pause: Duration = .seconds(5)

  private let records: Records
  private let enclave: Enclave
  private let store: VolatileStore
  private let name: String

  init(_ records: Records, _ enclave: Enclave) throws {
    self.records = records
    self.enclave = enclave
    store = VolatileStore(directory: enclave.privateRuntimeDirectory)
    name = "vault-tries-" + (try HashAlgorithm.sha256.hash(records.current.flatMap(\.identifier)).prefix(16).hex)
  }

  /// The current records that `passphrase` opens, with their keys. Guesses take turns, so that none escapes the count.
  func trying(_ passphrase: SecretBytes) throws -> [(Record, SecretBytes)] {
    try enclave.whileLocked("\(enclave.runtimeDirectory())/\(name).lock") {
      let held = try store.get(name)
      let wrong = held?.value.withUnsafeBytes(\.first) ?? 0
      guard wrong < Self.tries else {
        throw EnclaveError(
          .lockedOut, "Entry is blocked after \(Self.tries) wrong passphrases.",
          hint: "Wait \((held?.remaining ?? Self.pause).inWords).")
      }
      let opened = try records.current.compactMap { record in try record.key(for: passphrase).map { (record, $0) } }
      guard opened.isEmpty else {
        if held != nil { try store.remove(name) }
        return opened
      }
      try store.put(SecretBytes([wrong + 1]), as: name, lifetime: wrong + 1 == Self.tries ? Self.pause : .seconds(3600))
      let isChanged = records.current.contains { !$0.ancestors.isEmpty }
      throw EnclaveError(
        .authenticationFailed,
        "The passphrase is wrong." + (isChanged ? " One that has been replaced opens nothing." : ""),
        hint: records.problems.first?.description ?? "`enclave vault hint` shows its hint.")
    }
  }
}
