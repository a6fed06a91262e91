import EnclaveCoding
import EnclaveSystem
import EnclaveTPMStructures
import FoundationEssentials

/// This machine's two caches of a vault key, each named after the key's record: the remembered one in the home, and the
/// unlocked one in the kernel's keyring. Neither holds the passphrase, and neither is ever in the vault's folder.
struct KeyCaches {
  private static let mostNoted: Int = 100

  private let vault: Vault
  private let store: VolatileStore

  init(_ vault: Vault) {
    self.vault = vault
    store = vault.enclave.volatileStore
  }

  func unlocked(_ record: [UInt8]) throws -> (value: SecretBytes, remaining: Duration?)? { try store.get(name(record)) }

  func unlock(_ record: [UInt8], key: SecretBytes, for duration: Duration) throws {
    let others = ((try? unlockedHere()) ?? []).filter { $0 != record }.suffix(Self.mostNoted)
    let lifetime = max(duration, (try? store.get(noteName()))?.remaining ?? .zero)
    try store.put(SecretBytes(others.flatMap { $0 } + record), as: noteName(), lifetime: lifetime)
    try store.put(key, as: name(record), lifetime: duration)
  }

  /// The records that were unlocked by way of this path. They are noted because the folder may cease to tell.
  func unlockedHere() throws -> [[UInt8]] {
    let bytes = try store.get(noteName())?.value.withUnsafeBytes(Array.init) ?? []
    return stride(from: 0, to: bytes.count, by: 32).map { Array(bytes[$0...].prefix(32)) }
  }

  func lock(_ records: [[UInt8]]) throws { try records.tryingAll { try store.remove(name($0)) } }

  /// Ends every unlock that was made by way of this path.
  func lockHere() throws {
    try lock(unlockedHere())
    try store.remove(noteName())
  }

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

  /// Whether the remembered key takes a password. Nil if there is none.
  func takesPassword(_ record: [UInt8]) throws -> Bool? { try reading(record) { $0.takesPassword } }

  @discardableResult
  func forget(_ records: [[UInt8]]) throws -> Bool {
    var wasPresent = false
    try records.map(path).tryingAll { path in
      guard try Files.exists(path) else { return }
      try Files.removeIfPresent(path)
      wasPresent = true
    }
    return wasPresent
  }

  /// Moves what is cached for a record's ancestors to the record itself. It needs no TPM and no prompt. A cache that
  /// cannot be moved is only warned of, as it must not stand between a user and their notes.
  func refresh(for record: Record, keys: VaultKeys) {
    guard let key = keys[record.identifier] else { return }
    func attempt(_ move: () throws -> Void) {
      do { try move() } catch {
        guard let error = error as? EnclaveError else { return }
        vault.warn(error.prefixed("This machine may still hold the key of an earlier passphrase."))
      }
    }
    for ancestor in record.ancestors {
      attempt {
        guard let remaining = try unlocked(ancestor)?.remaining else { return }
        try unlock(record.identifier, key: key, for: remaining)
        try lock([ancestor])
      }
      attempt {
        guard let older = keys[ancestor], let old = try reading(ancestor, { try $0.authenticated(by: older) }) else {
          return
        }
        if try !Files.exists(path(record.identifier)) {
          try remember(record.identifier, key: key, under: old.device, autoLock: old.autoLock)
        }
        try forget([ancestor])
      }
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

  private func noteName() throws -> String {
    try "vault-at-" + HashAlgorithm.sha256.hash(Array(Files.absolute(vault.path).utf8)).prefix(16).hex
  }

  private func path(_ record: [UInt8]) -> String { vault.enclave.paths.rememberedVault(record) }
}

extension Sequence {
  /// Runs `body` on every element, even after it has failed on one, and then throws the first failure.
  func tryingAll(_ body: (Element) throws -> Void) throws {
    let results = map { element in Result { try body(element) } }
    for result in results { try result.get() }
  }
}

extension Vault {
  /// How prompts refer to the vault, in mid-sentence.
  var label: String { "the vault \(path.printable)" }
}

/// A vault key encrypted to a TPM key, under a MAC by the vault key itself. Anyone can encrypt to a TPM key, so without
/// that MAC someone could lengthen the auto-lock time, or swap in their own key and be sent the next vault key.
struct RememberedKey {
  private enum Tag {
    static let device: UInt8 = 1
    static let autoLock: UInt8 = 2
    static let sealed: UInt8 = 3
  }

  private static let algorithm: ECIESAlgorithm = .eciesEncryptionCofactorVariableIVX963SHA256AESGCM

  private(set) var device: EnclaveKey
  private let autoLock: Duration
  private let sealed: ECIESMessage
  private let heading: [UInt8]
  private let mac: SecretBytes

  static func encode(_ key: SecretBytes, under device: EnclaveKey, autoLock: Duration) throws -> [UInt8] {
    var fields = Fields()
    fields.put(Tag.device, Array(device.dataRepresentation))
    fields.put(Tag.autoLock, signed: Int64((autoLock / .milliseconds(1)).rounded(.up)))
    fields.put(Tag.sealed, Array(try key.withUnsafeBytes { try device.publicKey.encrypt($0, algorithm: algorithm) }))
    let heading = try FileHeading.remembered.encode(fields)
    return try heading + mac(of: heading, key).withUnsafeBytes(Array.init)
  }

  init(_ file: Data, for vault: Vault) throws {
    var fields: Fields
    (fields, heading) = try FileHeading.remembered.decode(file)
    device = try vault.enclave.key(dataRepresentation: fields.take(Tag.device))
    device.owner = vault.label
    autoLock = .milliseconds(try fields.takeSigned(Tag.autoLock))
    sealed = try ECIESMessage(Data(fields.take(Tag.sealed)))
    mac = SecretBytes(file.dropFirst(heading.count))
    try fields.finish()
  }

  var takesPassword: Bool { device.accessControl.rules.hasPassword }

  func open(context: AuthenticationContext?) throws -> SecretBytes {
    let key = try device.blocking.decryptSecret(sealed, algorithm: Self.algorithm, context: context)
    _ = try authenticated(by: key)
    return key
  }

  func authenticated(by key: SecretBytes) throws -> (device: EnclaveKey, autoLock: Duration) {
    guard try !key.isEmpty && Self.mac(of: heading, key) == mac else {
      throw EnclaveError(.verificationFailed, "It has been changed.")
    }
    return (device, autoLock)
  }

  private static func mac(of heading: [UInt8], _ key: SecretBytes) throws -> SecretBytes {
    try KeyDerivation.hmac(.sha256, key: key.derivedKey("enclave-vault remembered"), message: heading)
  }
}
