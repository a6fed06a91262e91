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
    try self.import(items, replacing: replacing, context: context)
    return items.count
  }

  func `import`(
    _ items: [ExportedItem], creating collections: [KeyringCollection] = [], replacing: Bool,
    context: AuthenticationContext?
  ) throws {
    func requireRoom(in store: ItemStore?) throws {
      for exported in items {
        guard let old = try store?.counterpart(of: exported.item) else { continue }
        if old.details?.kind == .key, old.isTPMKey || exported.item.details == nil { throw old.name.takenByKey }
        guard replacing else {
          throw EnclaveError(
            .alreadyExists, old.name.taken.message, cause: .importWouldReplace, hint: "Nothing was imported.")
        }
      }
    }
    let existing = try ItemStore(in: enclave)
    try requireRoom(in: existing)
    let chooser = KeyChooser(self, existing, context: context)
    // Those that prompt come last, so that nobody chooses passwords for an import that then fails.
    let ordered = [false, true].flatMap { prompts in items.filter { $0.accessControl.rules.hasPassword == prompts } }
    var passcodeIsSet: Bool?
    let recipients = try ordered.map { exported in
      do {
        let rules = try exported.rules {
          passcodeIsSet = try passcodeIsSet ?? hasPasscode()
          return passcodeIsSet == true
        }
        return try chooser.recipient(for: rules, guarding: exported.item.name)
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
    guard let store = try existing ?? ItemStore(in: enclave, creating: true) else { return }
    try store.transaction {
      try requireRoom(in: store)
      for collection in collections { try store.put(collection) }
      for exported in items { if let old = try store.counterpart(of: exported.item) { try store.remove(old.name) } }
      // An item with no details is nothing but its name, so those go first.
      let pairs = Array(zip(ordered, recipients))
      for (exported, recipient) in pairs.filter({ $0.0.item.details == nil })
        + pairs.filter({ $0.0.item.details != nil })
      {
        var item = exported.item
        item.name = try store.freeName(like: item.name)
        try store.put(item, for: recipient, sealed: SealedValue.seal(exported.value, of: item, to: recipient))
        try store.ensureCollection(of: item, rules: exported.accessControl)
      }
    }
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

extension ExportedItem {
  /// An item with a device class follows the passcode of the home that it comes to.
  fileprivate func rules(hasPasscode: () throws -> Bool) throws -> AccessControl {
    guard let deviceClass = item.details?.deviceClass else { return accessControl }
    return try AccessControl(
      accessControl.flags, accessibility: .init(deviceClass), pcrs: accessControl.pcrs, boot: accessControl.boot
    )
    .onDevice(hasPasscode: hasPasscode)
  }
}

extension ItemStore {
  /// The item that an imported one would take the place of.
  fileprivate func counterpart(of imported: StoredItem) throws -> StoredItem? {
    guard let details = imported.details else { return try item(imported.name) }
    return try records(matching: ItemQuery(reference: details.reference)).first?.item ?? duplicate(of: imported)
  }
}
