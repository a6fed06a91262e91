import EnclaveCoding
import EnclaveSystem

extension Vault.Blocking {
  private static let longestAutoLock: Duration = .seconds(365 * 86_400)

  /// Makes the vault, under its one passphrase. Anyone who has the folder can read `hint`.
  public func create(hint: String = "") throws {
    let folder = VaultFolder(vault.path)
    func requireRoom() throws {
      guard try folder.recordFiles().isEmpty, try folder.noteFolders().isEmpty else {
        throw EnclaveError(
          .alreadyExists, "There is a vault in \(vault.path.printable) already, and it was left alone.")
      }
    }
    try vault.enclave.paths.requireApartFromKeys(vault.path)
    try requireRoom()
    try Record.requireValid(hint: hint)
    guard vault.passphrases.count <= 1 else {
      throw EnclaveError(.invalidArgument, "A new vault takes one passphrase.")
    }
    let passphrase = try vault.passphrases.first ?? newPassphrase(lacking: .needsPassphrase)
    try Files.createDirectory(vault.path)
    try Files.whileLocked(folderOf: "\(vault.path)/records", timeout: vault.enclave.timeout) {
      try requireRoom()
      _ = try Record.add(passphrase: passphrase, hint: hint, wrapping: [:], to: vault)
    }
  }

  /// Adds a passphrase that opens everything at once, and ends a fork if every side is open.
  public func changePassphrase(to passphrase: SecretBytes? = nil, hint: String = "") throws {
    try Record.requireValid(hint: hint)
    let open = try vault.open(everySide: true, renewing: true)
    _ = try open.writingKey()
    let passphrase = try passphrase ?? newPassphrase(lacking: .needsChangedPassphrase)
    let (record, key) = try Record.add(passphrase: passphrase, hint: hint, wrapping: open.keys, to: vault)
    // The passphrase has changed by now. A cache that stays behind is refreshed when it is next given.
    KeyCaches(vault).refresh(for: record, keys: (try? record.keys(under: key)) ?? [:])
  }

  /// Wraps the vault's key to a new key in this TPM, kept in the home, so that it opens here with no passphrase.
  public func remember(accessControl: AccessControl = .userPresence, autoLock: Duration = .seconds(300)) throws {
    _ = try rememberUnderNewKey(accessControl: accessControl, autoLock: autoLock)
  }

  package func rememberUnderNewKey(accessControl: AccessControl, autoLock: Duration) throws -> EnclaveKey {
    guard autoLock > .zero, autoLock <= Self.longestAutoLock else {
      throw EnclaveError(.invalidArgument, "The auto-lock time is longer than no time, and a year at most.")
    }
    let (open, caches) = (try vault.open(renewing: true), KeyCaches(vault))
    vault.warn(of: open.records)
    let device = try vault.enclave.blocking.createKey(
      for: vault.label, accessControl: accessControl, usage: .agree, context: vault.context)
    for (record, key) in open.sideKeys { try caches.remember(record, key: key, under: device, autoLock: autoLock) }
    // An unlock that is running must not outlast the new time.
    try caches.lock(open.records.knownIdentifiers)
    // An earlier one may have weaker rules, and opens every file from before the change.
    try caches.forget(open.sides.flatMap(\.ancestors))
    return device
  }

  /// Opens the vault to this user's processes until `lock`, a reboot or the auto-lock time, and returns that time.
  @discardableResult
  public func unlock() throws -> Duration {
    let (open, caches) = (try vault.open(renewing: true), KeyCaches(vault))
    vault.warn(of: open.records)
    let sealed = try open.sideKeys.compactMap { try caches.autoLock($0.record, key: $0.key) }
    let duration = sealed.min() ?? Vault.defaultAutoLock
    for (record, key) in open.sideKeys { try caches.unlock(record, key: key, for: duration) }
    return duration
  }

  private func newPassphrase(lacking cause: EnclaveError.Cause) throws -> SecretBytes {
    let message = "Choose a passphrase for \(vault.label). Guesses at it have no limit, so make it long."
    guard let passphrase = try vault.context?.ask(for: .passphrase, isNew: true, message) else {
      throw EnclaveError(
        .authenticationRequired, "A new passphrase is needed.", cause: cause,
        hint: "Give one, or a context that can ask for it.")
    }
    return passphrase
  }
}

extension OpenVault {
  fileprivate var sideKeys: [(record: [UInt8], key: SecretBytes)] {
    sides.compactMap { side in keys[side.identifier].map { (side.identifier, $0) } }
  }
}
