import EnclaveCoding
import EnclaveSystem

/// This machine's two caches of a vault key, each named after the key's record: the remembered one in the home, and the
/// unlocked one in the kernel's keyring. Neither holds the passphrase, and neither is ever in the vault's folder.
struct KeyCaches {
  private let vault: Vault
  private let store: VolatileStore

  init(_ vault: Vault) {
    self.vault = vault
    store = VolatileStore(directory: vault.enclave.privateRuntimeDirectory)
  }

  func unlocked(_ record: [UInt8]) throws -> (value: SecretBytes, remaining: Duration?)? { try store.get(name(record)) }

  func unlock(_ record: [UInt8], key: SecretBytes, for duration: Duration) throws {
    try store.put(key, as: name(record), lifetime: duration)
  }

  func lock(_ records: [[UInt8]]) throws { for record in records { try store.remove(name(record)) } }

  func holds(_ record: [UInt8]) throws -> Bool { try unlocked(record) != nil || Files.exists(path(record)) }

  func remember(_ record: [UInt8], key: SecretBytes, under device: EnclaveKey, autoLock: Duration) throws {
    try Files.createDirectory(Files.parent(of: path(record)))
    let file = try RememberedKey.encode(key, under: device, autoLock: autoLock)
    try Files.write(file, to: path(record), mode: 0o600, replacing: true)
  }

  /// The remembered key, which the TPM gives up under its access control.
  func recall(_ record: [UInt8]) throws -> SecretBytes? {
    try reading(record) { try $0.open(context: vault.context) }
  }

  /// The auto-lock time that was sealed with the remembered key, which is at hand already.
  func autoLock(_ record: [UInt8], key: SecretBytes) throws -> Duration? {
    try reading(record) { try $0.authenticated(by: key).autoLock }
  }

  @discardableResult
  func forget(_ records: [[UInt8]]) throws -> Bool {
    let present = try records.map(path).filter(Files.exists)
    try present.forEach(Files.remove)
    return !present.isEmpty
  }

  /// Moves what is cached for a record's ancestors to the record itself. It needs no TPM and no prompt.
  func refresh(for record: Record, keys: VaultKeys) throws {
    guard let key = keys[record.identifier] else { return }
    for ancestor in record.ancestors {
      if let remaining = try unlocked(ancestor)?.remaining {
        try unlock(record.identifier, key: key, for: remaining)
        try lock([ancestor])
      }
      guard let older = keys[ancestor], let old = try reading(ancestor, { try $0.authenticated(by: older) }) else {
        continue
      }
      if try !Files.exists(path(record.identifier)) {
        try remember(record.identifier, key: key, under: old.device, autoLock: old.autoLock)
      }
      try forget([ancestor])
    }
  }

  private func reading<Value>(_ record: [UInt8], _ body: (RememberedKey) throws -> Value) throws -> Value? {
    let path = path(record)
    guard try Files.exists(path) else { return nil }
    do {
      return try body(RememberedKey(Files.readStored(path, limit: 1 << 20), for: vault))
    } catch let error as EnclaveError where [.malformedInput, .verificationFailed, .newerFormat].contains(error.code) {
      throw EnclaveError(
        error.code, "Cannot read the remembered key \(path.printable). \(error.message)",
        cause: .rememberedKeyDamaged, hint: "Remember the vault again, or forget it.")
    }
  }

  private func name(_ record: [UInt8]) -> String { "vault-" + record.prefix(16).hex }

  private func path(_ record: [UInt8]) -> String { vault.enclave.paths.rememberedVault(record) }
}

extension Vault {
  /// How prompts refer to the vault, in mid-sentence.
  var label: String { "the vault \(path.printable)" }
}
