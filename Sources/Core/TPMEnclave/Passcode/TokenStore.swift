import EnclaveCoding
import EnclaveSystem
import EnclaveTPMStructures

/// This user's copies of a passcode's two tokens. They are named after the passcode, so copies of a home share them.
struct TokenStore {
  let enclave: Enclave
  private let store: VolatileStore
  private let prefix: String

  init(_ passcode: Passcode, in enclave: Enclave) {
    self.enclave = enclave
    store = enclave.volatileStore
    prefix = "passcode-" + passcode.indices.passcode.name.suffix(16).hex
  }

  subscript(token: PasscodeIndices.Token) -> SecretBytes? {
    get throws { try store.get(name(token))?.value }
  }

  func remaining(_ token: PasscodeIndices.Token) throws -> Duration? { try store.get(name(token))?.remaining }

  func put(_ value: SecretBytes, as token: PasscodeIndices.Token, for lifetime: Duration?) throws {
    if token == .unlocked, let lifetime { try UnlockedPasscodes(in: enclave).addHomes(for: lifetime) }
    try store.put(value, as: name(token), lifetime: lifetime)
  }

  func remove(_ token: PasscodeIndices.Token) throws { try store.remove(name(token)) }

  /// Drops a token that the TPM refused, unless a racing unlock has replaced it already.
  func discard(_ token: PasscodeIndices.Token, ifStill refused: SecretBytes, wasReplaced: Bool) throws {
    try whileLocked {
      guard try self[token] == refused else { return }
      if token == .unlocked, wasReplaced { try noteReplacement() }
      try remove(token)
    }
  }

  /// Whether the unlocked token was found replaced, and has not been renewed since. Whoever holds that token can change
  /// it, so dropping ours must not make the home pass for locked.
  var wasReplaced: Bool {
    get throws { try store.get(prefix + "-replaced") != nil }
  }

  /// False where there is nothing to ask the TPM about.
  var mayBeUnlocked: Bool {
    get throws { try self[.unlocked] != nil || wasReplaced }
  }

  func noteReplacement() throws { try store.put(SecretBytes([1]), as: prefix + "-replaced", lifetime: nil) }

  func forgetReplacement() throws { try store.remove(prefix + "-replaced") }

  /// Whether a login made the present unlock. Any later one has another token.
  var holdsUnlockOfSession: Bool {
    get throws {
      try self[.unlocked].map { try HashAlgorithm.sha256.hash(secret: $0) == store.get(prefix + "-session")?.value }
        ?? false
    }
  }

  func markUnlockAsOfSession() throws {
    guard let token = try self[.unlocked] else { return }
    try store.put(HashAlgorithm.sha256.hash(secret: token), as: prefix + "-session", lifetime: nil)
  }

  /// Held from looking at an index until its token is stored, so that the token held is the one in force.
  func whileLocked<Value>(_ body: () throws -> Value) throws -> Value {
    try enclave.whileLocked("\(enclave.runtimeDirectory())/\(prefix).lock", body)
  }

  private func name(_ token: PasscodeIndices.Token) -> String {
    prefix + (token == .unlocked ? "-unlocked" : "-first-unlock")
  }
}

/// The passcodes that were unlocked in one home, kept beside their tokens. With this, a lock reaches all that an unlock
/// opened, in whatever store, and whatever has become of the home's files since.
struct UnlockedPasscodes {
  private let enclave: Enclave
  private let store: VolatileStore
  private let name: String

  init(in enclave: Enclave) throws {
    self.enclave = enclave
    store = enclave.volatileStore
    name = "home-" + (try enclave.storeIdentifier())
  }

  func records() throws -> [PasscodeRecord] {
    guard let stored = try store.get(name)?.value.withUnsafeBytes(Array.init) else { return [] }
    var fields = try Fields(decoding: stored[...])
    return try (0...UInt8.max).compactMap { fields.takeIfPresent($0) }.map(PasscodeRecord.init(decoding:))
  }

  /// Adds the home's present passcode, and drops those whose unlock has ended.
  fileprivate func addHomes(for lifetime: Duration) throws {
    guard let record = try PasscodeRecord.read(from: enclave) else { return }
    var (kept, longest) = ([record], lifetime)
    for earlier in (try? records()) ?? [] where earlier.passcode != record.passcode {
      guard let remaining = try TokenStore(earlier.passcode, in: enclave).remaining(.unlocked) else { continue }
      kept.append(earlier)
      longest = max(longest, remaining)
    }
    var fields = Fields()
    for (tag, record) in zip(0...UInt8.max, kept) { fields.put(tag, try record.encoded()) }
    try store.put(SecretBytes(fields.encoded()), as: name, lifetime: longest + .seconds(60))
  }
}
