import EnclaveSystem
import EnclaveTPMStructures

/// This user's copies of a passcode's two tokens. They are named after the passcode, so copies of a home share them.
struct TokenStore {
  private let enclave: Enclave
  private let store: VolatileStore
  private let prefix: String

  init(_ passcode: Passcode, in enclave: Enclave) {
    self.enclave = enclave
    store = VolatileStore(directory: enclave.privateRuntimeDirectory)
    prefix = "passcode-" + passcode.indices.passcode.name.suffix(16).hex
  }

  subscript(token: PasscodeIndices.Token) -> SecretBytes? {
    get throws { try store.get(name(token))?.value }
  }

  func remaining(_ token: PasscodeIndices.Token) throws -> Duration? { try store.get(name(token))?.remaining }

  func put(_ value: SecretBytes, as token: PasscodeIndices.Token, for lifetime: Duration?) throws {
    try store.put(value, as: name(token), lifetime: lifetime)
  }

  func remove(_ token: PasscodeIndices.Token) throws { try store.remove(name(token)) }

  /// Drops a token that the TPM refused, unless a racing unlock has replaced it already.
  func discard(_ token: PasscodeIndices.Token, ifStill refused: SecretBytes) throws {
    try whileLocked { if try self[token] == refused { try remove(token) } }
  }

  /// Held from looking at an index until its token is stored, so that the token held is the one in force.
  func whileLocked<Value>(_ body: () throws -> Value) throws -> Value {
    try enclave.whileLocked("\(enclave.runtimeDirectory())/\(prefix).lock", body)
  }

  private func name(_ token: PasscodeIndices.Token) -> String {
    prefix + (token == .unlocked ? "-unlocked" : "-first-unlock")
  }
}
