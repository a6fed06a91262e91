import EnclaveAge
import EnclaveCoding
import EnclaveSystem
import EnclaveTPMStructures

extension Keychain.Blocking {
  /// Writes every item that may leave this device to an age file that `password` opens. If one of them does not open,
  /// nothing is written. Even with `replacing`, it replaces no wallet's backup, and no export that holds more.
  @discardableResult
  public func export(
    to path: String, password: SecretBytes, replacing: Bool = false, context: AuthenticationContext? = nil
  ) throws -> Keychain.ExportReport {
    try export(to: path, replacing: replacing, allowingPartial: false, context: context) { password }
  }

  /// As `export`, but it passes over items that no credential would open, unless that leaves none. Check the report's
  /// `unreadable` before relying on the file.
  public func exportReadable(
    to path: String, password: SecretBytes, replacing: Bool = false, context: AuthenticationContext? = nil
  ) throws -> Keychain.ExportReport {
    try export(to: path, replacing: replacing, allowingPartial: true, context: context) { password }
  }

  /// Asks for the password only once the file is known to be writable.
  package func export(
    to path: String, replacing: Bool, allowingPartial: Bool, context: AuthenticationContext?,
    password: () throws -> SecretBytes
  ) throws -> Keychain.ExportReport {
    let output = try enclave.paths.output(at: path, mode: 0o600, replacing: replacing, as: .backup)
    let store = try ItemStore(in: enclave)
    let password = try password()
    let passphrase = try ScryptPassphrase.forWriting(password, kind: .keychain)
    let old = try OldBackup(at: path, replacedBy: output, kind: .keychain, password: password)
    let oldItems = try old?.read { try ExportFormat.read($0).map(ExportDraft.Summary.init) }

    var draft = ExportDraft()
    if let store {
      try AuthenticationContext.askingOnce(context, approvalReuse: .seconds(300)) {
        try draft.gather(from: store, context: $0)
      }
    }
    if let fault = draft.unreadable.first, !allowingPartial || draft.exported.isEmpty {
      let others = draft.unreadable.count - 1
      throw fault.error.prefixed(
        others == 0
          ? "Nothing was exported." : "Nothing was exported: \(others + 1) items do not open. This is the first.")
    }
    let dropped = try old.map { try draft.requireFit(toReplace: $0, holding: oldItems) } ?? []

    let fileKey = try AgeWriter.newFileKey()
    let writer = try AgeWriter(fileKey: fileKey, stanzas: [passphrase.wrap(fileKey)], armored: false) {
      try output.write($0)
    }
    for piece in draft.pieces { try piece.withUnsafeBytes(writer.write) }
    try writer.finish()
    try output.commit()
    return Keychain.ExportReport(
      exportedCount: draft.exported.count, deviceOnlyCount: draft.deviceOnly.count, lost: draft.lost,
      unreadable: draft.unreadable, dropped: dropped)
  }

  /// Adds all of an export's items, with their rules, or none. An item that exists is an error unless `replacing`.
  @discardableResult
  public func `import`(
    from path: String, password: SecretBytes, replacing: Bool = false, context: AuthenticationContext? = nil
  ) throws -> Int {
    try self.import(from: path, replacing: replacing, context: context) { password }
  }

  /// Asks for the password only once the file is known to take one.
  package func `import`(
    from path: String, replacing: Bool, offering offered: OfferedSecrets = [], context: AuthenticationContext?,
    password: () throws -> SecretBytes
  ) throws -> Int {
    let items = try Self.readExport(at: path, password: password)
    try offered.requireUse(by: items.map(\.accessControl), of: "the imported secrets")
    func requireRoom(in store: ItemStore?) throws {
      guard !replacing, let taken = try items.first(where: { try store?.item($0.item.name) != nil }) else { return }
      throw EnclaveError(
        .alreadyExists, taken.item.name.taken.message, cause: .importWouldReplace, hint: "Nothing was imported.")
    }
    let existing = try ItemStore(in: enclave)
    try requireRoom(in: existing)
    let chooser = KeyChooser(enclave, existing, context: context)
    // Those that prompt come last, so that nobody chooses passwords for an import that then fails.
    let ordered = [false, true].flatMap { prompts in items.filter { $0.accessControl.rules.hasPassword == prompts } }
    let keys = try ordered.map { exported in
      do {
        return try chooser.key(for: exported.accessControl, guarding: exported.item.name)
      } catch let error as EnclaveError
        where error.code == .policyNotMet
        || (error.code == .unavailable && error.concernsPresence(of: exported, enclave))
      {
        throw EnclaveError(
          .policyNotMet,
          "Nothing was imported: the rules of the secret \(exported.item.name) cannot be met here. \(error.message)",
          cause: error.cause, facts: error.facts, hint: error.hint)
      }
    }
    guard let store = try existing ?? ItemStore(in: enclave, creating: true) else { return 0 }
    try store.transaction {
      try requireRoom(in: store)
      for (exported, key) in zip(ordered, keys) {
        try store.put(exported.item, key: key, sealed: SealedValue.seal(exported.value, of: exported.item, to: key))
      }
    }
    return items.count
  }

  private static func readExport(at path: String, password: () throws -> SecretBytes) throws -> [ExportedItem] {
    let file = try FileDescriptor.open(path)
    defer { file.close() }
    return try namingFaults(in: path.printable) {
      let reader = try AgeReader(file.read)
      guard reader.stanzas.map(\.type) == [ScryptPassphrase.stanzaType] else {
        throw EnclaveError(.malformedInput, "It is not protected by a password, so it is not a keychain's export.")
      }
      try reader.unlock(
        fileKey: password().opening("the export \(path.printable)") { try ScryptPassphrase($0).unwrap(reader.stanzas) })
      return try ExportFormat.read(reader)
    }
  }
}

extension EnclaveError {
  /// Whether it is the presence service, and not the TPM, that is unavailable.
  fileprivate func concernsPresence(of item: ExportedItem, _ enclave: Enclave) -> Bool {
    do { _ = try enclave.presenceToPin(item.accessControl.rules.user) } catch { return true }
    return false
  }
}
