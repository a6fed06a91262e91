import EnclaveCoding
import EnclaveTPMStructures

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
    let credentials = Credentials(context)
    // Stored keys count too, so that a lost or damaged record cannot leave them open.
    let home = Result { try PasscodeRecord.read(from: enclave) }
    let pinned = ((try? enclave.keys.list()) ?? []).compactMap { try? $0.key.get().passcodeRecord }
    var seen: Set<Passcode> = []
    let records = ([try? home.get()].compactMap { $0 } + pinned).filter { seen.insert($0.passcode).inserted }
    let open = try records.filter { try TokenStore($0.passcode, in: enclave)[.unlocked] != nil }
    guard open.isEmpty else {
      return try open.map { record in Result { try revoke(record, credentials) } }.map { try $0.get() }.contains(true)
    }
    guard try home.get() != nil,
      try enclave.withTPM(credentials, { try enclave.livePasscode(in: $0, credentials) }) != nil
    else { throw Passcode.notSet }
    return false
  }

  private func revoke(_ record: PasscodeRecord, _ credentials: Credentials) throws -> Bool {
    let tokens = TokenStore(record.passcode, in: enclave)
    do {
      return try enclave.withTPM(credentials) { tpm in
        let unlocker = try Unlocker(record, in: enclave, tpm, credentials)
        return try tokens.whileLocked {
          let wasRevoked = try tokens[.unlocked].map(unlocker.revoke) ?? false
          try tokens.remove(.unlocked)
          return wasRevoked
        }
      }
    } catch let error as EnclaveError {
      // Someone who asked for a lock must not walk away from an open home.
      try tokens.remove(.unlocked)
      throw error.prefixed("The home is locked, but copies of its token were not revoked.")
    }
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

extension Unlocker {
  func unlock(for duration: Duration, with answer: Answer) throws {
    try tokens.whileLocked {
      try ensureFirstUnlock(with: answer)
      try tokens.put(renew(.unlocked, with: answer), as: .unlocked, for: duration)
    }
    answer.hasSeenHomeOpen = true
  }
}
