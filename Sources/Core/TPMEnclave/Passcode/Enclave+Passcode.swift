import EnclaveSystem
import EnclaveTPMStructures

extension Enclave {
  /// Sets the home's passcode, which all its keys share, and leaves the home unlocked for 15 minutes.
  public func setPasscode(context: AuthenticationContext? = nil) async throws {
    try await BlockingPool.run { try blocking.setPasscode(context: context) }
  }

  /// Changes the passcode of every key at once, copies included. It always asks for the present one.
  public func changePasscode(context: AuthenticationContext? = nil) async throws {
    try await BlockingPool.run { try blocking.changePasscode(context: context) }
  }

  /// Removes the passcode, which need not be known. Every key that depends on it, wherever it is kept, is lost for
  /// good: setting the same passcode again revives none.
  ///
  /// - Returns: False if the passcode is another TPM's or a cleared one's, so that only the home's record of it went.
  @discardableResult
  public func removePasscode(context: AuthenticationContext? = nil) async throws -> Bool {
    try await BlockingPool.run { try blocking.removePasscode(context: context) }
  }

  /// Takes the passcode, and opens `whenUnlocked` keys to this user's processes for `duration`.
  public func unlock(for duration: Duration = .seconds(15 * 60), context: AuthenticationContext? = nil) async throws {
    try await BlockingPool.run { try blocking.unlock(for: duration, context: context) }
  }

  /// Ends an unlock, in the TPM, so that a stolen copy of its token is useless too.
  ///
  /// - Returns: False if the home was locked already, so that nothing was revoked.
  @discardableResult
  public func lock(context: AuthenticationContext? = nil) async throws -> Bool {
    try await BlockingPool.run { try blocking.lock(context: context) }
  }

  package var hasPasscodeRecord: Bool {
    get throws { try PasscodeRecord.read(from: self) != nil }
  }

  /// The stored keys that removing the passcode would destroy.
  package func keysNeedingPasscode() throws -> [String] {
    guard let passcode = try PasscodeRecord.read(from: self)?.passcode else { return [] }
    return try keys.list().filter { (try? $0.key.get())?.file.guards.passcode == passcode }.map(\.name)
  }

  /// The stored keys whose passcode is in the TPM, though the home has no record of one.
  package func keysWithUnrecordedPasscode() throws -> [String] {
    let candidates = try keys.list().compactMap { try? $0.key.get() }.filter { $0.passcodeStanding == .adoptable }
    guard !candidates.isEmpty else { return [] }
    return try withTPM { tpm in try candidates.filter { try $0.file.guards.passcode?.isAlive(in: tpm) == true } }
      .compactMap(\.name)
  }

  package func pinnedIndices() throws -> PasscodeIndices? { try PasscodeRecord.read(from: self)?.passcode.indices }

  package func heldToken(_ token: PasscodeIndices.Token) throws -> SecretBytes? {
    try PasscodeRecord.read(from: self).flatMap { try TokenStore($0.passcode, in: self)[token] }
  }

  package func passcodeAuthValue(_ passcode: SecretBytes) throws -> SecretBytes {
    guard let record = try PasscodeRecord.read(from: self) else { throw Passcode.notSet }
    return try passcode.authValue(salt: record.passcode.salt)
  }
}
