import EnclaveCoding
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

  /// Ends an unlock, in the TPM, so that a stolen copy of its token is useless too. Agents stop reusing answers. If a thief may have changed that
  /// token already, this throws `authenticationRequired` until the next `unlock`.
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
    return try keys.list().filter {
      (try? $0.key.get())?.generations.contains { $0.file.guards.passcode == passcode } == true
    }.map(\.name)
  }

  /// The stored keys whose passcode is in the TPM, though the home has no record of one.
  package func keysWithUnrecordedPasscode() throws -> [String] {
    let candidates = try keys.list().compactMap { try? $0.key.get() }.filter { $0.passcodeStanding == .adoptable }
    guard !candidates.isEmpty else { return [] }
    return try withTPM { tpm in try candidates.filter { try $0.file.guards.passcode?.isAlive(in: tpm) == true } }
      .compactMap(\.name)
  }

  package func pinnedIndices() throws -> PasscodeIndices? { try PasscodeRecord.read(from: self)?.passcode.indices }

  /// Each passcode that may be unlocked in this home, as far as its files can be read. The home's own comes first.
  func knownPasscodes() -> [PasscodeRecord] {
    let home = [try? PasscodeRecord.read(from: self)].compactMap { $0 }
    let unlocked = (try? UnlockedPasscodes(in: self).records()) ?? []
    // A copy of the home may have done the unlocking.
    let pinned = ((try? keys.list()) ?? []).compactMap { try? $0.key.get().passcodeRecord }
    var seen: Set<Passcode> = []
    return (home + unlocked + pinned).filter { seen.insert($0.passcode).inserted }
  }
}

extension Enclave.Blocking {
  private static let longestUnlock: Duration = .seconds(365 * 86_400)

  /// Takes the passcode, and opens `whenUnlocked` keys to this user's processes for `duration`.
  public func unlock(for duration: Duration = .seconds(15 * 60), context: AuthenticationContext? = nil) throws {
    guard duration > .zero, duration <= Self.longestUnlock else {
      throw EnclaveError(.invalidArgument, "An unlock lasts longer than no time, and a year at most.")
    }
    let credentials = Credentials(context)
    try enclave.withUnlocker(credentials) { unlocker in
      var demand = unlocker.passcode.demand("Unlocking for \(duration.inWords) takes the passcode.")
      demand.opensLock = true
      try unlocker.unlock(for: duration, with: credentials.answer(demand))
    }
  }

  /// Ends an unlock, in the TPM. Returns false if the home was locked already, so that nothing was revoked.
  @discardableResult
  public func lock(context: AuthenticationContext? = nil) throws -> Bool {
    try enclave.requireOwnHome()
    let credentials = Credentials(context)
    let endsReuse = enclave.mayReuseAnswers
    let reuseEnded = Result { try ReuseMark(in: enclave).remove() }
    let home = Result { try PasscodeRecord.read(from: enclave) }
    let unlocked = Result { try UnlockedPasscodes(in: enclave).records() }
    // Every one is locked before any failure is reported.
    let outcomes = enclave.knownPasscodes().map { record in Result { try lock(record, credentials) } }
    let revocations = try outcomes.compactMap { try $0.get() }
    _ = try unlocked.get()
    try reuseEnded.get()
    if !revocations.contains(true), !outcomes.isEmpty, let blindSpot = enclave.volatileStore.blindSpot {
      throw blindSpot.prefixed("The home may still be unlocked.")
    }
    guard revocations.isEmpty else { return revocations.contains(true) }
    // Passwords are reused in a home with no passcode too.
    if endsReuse, try home.get() == nil { return false }
    guard try home.get() != nil,
      try enclave.withTPM(credentials, { try enclave.livePasscode(in: $0, credentials) }) != nil
    else { throw Passcode.notSet }
    return false
  }

  /// Whether a token was revoked, or nil if there was nothing to ask the TPM about.
  private func lock(_ record: PasscodeRecord, _ credentials: Credentials) throws -> Bool? {
    let tokens = TokenStore(record.passcode, in: enclave)
    guard try tokens.mayBeUnlocked else { return nil }
    let standing: Unlocker.Standing
    do {
      standing = try enclave.withTPM(credentials) { try Unlocker(record, in: enclave, $0, credentials).lock() }
    } catch let error as EnclaveError {
      // Someone who asked for a lock must not walk away from an open home.
      try? tokens.noteReplacement()
      try tokens.remove(.unlocked)
      throw error.prefixed("The home is locked, but copies of its token were not revoked.")
    }
    guard standing != .replaced else {
      throw EnclaveError(
        .authenticationRequired,
        "The home may still be open to someone: the TPM has another unlock token than the one that was kept here. "
          + "A thief may have changed it, unless a copy of this home was unlocked or a lock was cut off or failed.",
        cause: .tokenReplaced, hint: "Unlock with the passcode, which revokes that token, and then lock again.")
    }
    return standing == .inForce
  }
}

extension Enclave {
  /// Runs `body` once the home's passcode and its parent have been found in the TPM, so that no try is spent in vain.
  func withUnlocker<Value>(_ credentials: Credentials, _ body: (Unlocker) throws -> Value) throws -> Value {
    guard try hasPasscodeRecord else { throw Passcode.notSet }
    return try withTPM(credentials) { tpm in
      guard let record = try livePasscode(in: tpm, credentials) else { throw Passcode.notSet }
      return try body(Unlocker(record, in: self, tpm, credentials))
    }
  }
}
