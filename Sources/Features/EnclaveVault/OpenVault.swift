import EnclaveCoding
import EnclaveSystem

/// A vault with its keys at hand, for one operation.
struct OpenVault {
  let folder: VaultFolder
  let records: Records
  /// The current records that are open. Outside a fork there is one.
  let sides: [Record]
  let keys: VaultKeys

  /// Where writes go. A record that cannot be read may be a newer passphrase, which the old one must not outlive.
  func writingKey() throws -> (record: [UInt8], key: SecretBytes) {
    if let problem = records.problems.first { throw problem }
    guard let record = sides.first?.identifier, let key = keys[record] else {
      throw EnclaveError(.internalError, "A vault was opened with no key.")
    }
    return (record, key)
  }

  /// The same for work that removes files, which must see and be seen by every machine. `outcome` words the refusal.
  func soleWritingKey(orElse outcome: String) throws -> (record: [UInt8], key: SecretBytes) {
    guard records.current.count == 1 else {
      throw EnclaveError(
        .conflict, "The vault's passphrase was changed in two places, so \(outcome).",
        cause: .vaultForked, hint: "Change the passphrase, giving both, to join them.")
    }
    return try writingKey()
  }

  /// One note, found by one HMAC for each key. Only with `checkingWhole` is more read than the start of each file.
  func note(_ name: String, checkingWhole: Bool = false) throws -> NoteHistory {
    let name = try Self.normalized(name)
    let scan = try NoteScan(self, notes: identifiers(ofNote: name), checkingWhole: checkingWhole)
    var history = try scan.histories().first ?? NoteHistory(name: name)
    history.problems = scan.problems.map(\.error)
    return history
  }

  func identifiers(ofNote name: String) throws -> [[UInt8]] {
    try keys.values.map { try RevisionFile.note(name, under: $0) }
  }

  func read(_ file: HashedFile, in note: [UInt8]) throws -> RevisionFile {
    try file.reading { try RevisionFile(file, in: note, keys: keys, missingKey: missingKey) }
  }

  /// The error for a note with nothing to give. Where some of the vault is closed, that is no definite absence.
  func absence(of note: NoteHistory) -> EnclaveError {
    let closed = records.problems.first ?? (sides.count < records.current.count ? Records.fork : nil)
    guard note.revisions.isEmpty, let closed else { return note.absent }
    return closed.prefixed("The note \"\(note.name.printable)\" is not in the part of the vault that is open.")
  }

  func isUnderCurrentRecord(_ file: RevisionFile) -> Bool { sides.contains { $0.identifier == file.record } }

  private func missingKey(of record: [UInt8]) -> EnclaveError {
    records.knownIdentifiers.contains(record)
      ? EnclaveError(
        .malformedInput, "It is under another of the vault's passphrases.",
        cause: .underOtherPassphrase, hint: "Give that one too.")
      : EnclaveError(
        .malformedInput, "Its passphrase record \(record.prefix(8).hex) has not arrived.", hint: "Let the sync finish.")
  }

  private static func normalized(_ name: String) throws -> String {
    let limit = 1024
    let bytes =
      name.utf8.count <= 4 * limit ? SecretBytes(name).normalizedToNFC().withUnsafeBytes(Array.init) : Array(name.utf8)
    guard bytes.count <= limit else {
      throw EnclaveError(.inputTooLarge, "A note's name is over the limit of \(limit) bytes.")
    }
    guard !bytes.isEmpty, !bytes.contains(0) else {
      throw EnclaveError(.invalidArgument, "A note's name cannot be empty, or hold NUL.")
    }
    return String(decoding: bytes, as: UTF8.self)
  }
}

extension Vault {
  private static let mostReadings: Int = 10

  /// Runs `read`, which changes nothing, and again if the vault has moved under it: a file that it had found is gone,
  /// or a new record has come, to which a migration may have taken the notes.
  func reading<Value>(warnsOfRecords: Bool = true, _ read: (OpenVault) throws -> Value) throws -> Value {
    var opened = try open()
    for _ in 0..<Self.mostReadings {
      let result = Result { try read(opened) }
      if try opened.records.areOutdated(in: opened.folder) {
        opened = try open()
        continue
      }
      if case .failure(let error as EnclaveError) = result, error.cause == .fileRemoved { continue }
      if warnsOfRecords { warn(of: opened.records) }
      return try result.get()
    }
    throw EnclaveError(.inputOutput, "The vault keeps changing while it is read.", hint: "Let the sync finish.")
  }

  func warn(_ warning: EnclaveError) { onWarning?(warning) }

  func warn(of records: Records) {
    for caveat in records.problems + (records.current.count > 1 ? [Records.fork] : []) {
      warn(caveat.prefixed("A newer revision may be out of sight."))
    }
  }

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
        caches.refresh(for: record, keys: keys)
      }
    }

    for passphrase in passphrases { try take(passphrase: passphrase) }
    for record in closed where !renewing {
      // The caches are a convenience, and must not stand between a user and their notes.
      do { try take(caches.unlocked(record.identifier)?.value, of: record) } catch let error as EnclaveError {
        warn(error)
      }
    }
    var rememberedFailure: EnclaveError?
    for record in closed where !isEnough {
      do { try take(caches.recall(record.identifier), of: record) } catch let error as EnclaveError
        where ![.authenticationFailed, .authenticationCancelled].contains(error.code)
      {
        rememberedFailure = error
      }
    }
    while !isEnough {
      let isStale = closed.flatMap(\.ancestors).contains { (try? caches.holds($0)) == true }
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
    if let rememberedFailure { warn(rememberedFailure) }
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
struct Throttle {
  private static let tries: UInt8 = 3
  private static let pause: Duration = .seconds(5)

  private let records: Records
  private let enclave: Enclave
  private let store: VolatileStore
  private let name: String

  init(_ records: Records, _ enclave: Enclave) throws {
    self.records = records
    self.enclave = enclave
    store = enclave.volatileStore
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
      if let failure = records.diskFailure { throw failure }
      let isChanged = records.current.contains { !$0.ancestors.isEmpty }
      throw EnclaveError(
        .authenticationFailed,
        "The passphrase is wrong." + (isChanged ? " One that has been replaced opens nothing." : ""),
        cause: records.problems.isEmpty ? .wrongPassphrase : nil,
        hint: records.problems.first?.description ?? "The vault may have a hint for it.")
    }
  }
}
