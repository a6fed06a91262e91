import EnclaveTPMDriver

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
      demand.unlocks = true
      try unlocker.unlock(for: duration, with: credentials.answer(demand))
    }
  }

  /// Ends an unlock, in the TPM. Returns false if the home was locked already, so that nothing was revoked.
  @discardableResult
  public func lock(context: AuthenticationContext? = nil) throws -> Bool {
    guard let record = try PasscodeRecord.read(from: enclave) else { throw Passcode.notSet }
    do {
      return try enclave.withUnlocker(Credentials(context)) { unlocker in
        try unlocker.tokens.whileLocked {
          guard let held = try unlocker.tokens[.unlocked] else { return false }
          let wasRevoked = try unlocker.revoke(held)
          try unlocker.tokens.remove(.unlocked)
          return wasRevoked
        }
      }
    } catch let error as EnclaveError {
      // Someone who asked for a lock must not walk away from an open home.
      let tokens = TokenStore(record.passcode, in: enclave)
      guard try tokens[.unlocked] != nil else { throw error }
      try tokens.remove(.unlocked)
      throw EnclaveError(
        error.code, "The home is locked, but copies of its token were not revoked. \(error.message)", hint: error.hint,
        tpmCode: error.tpmCode)
    }
  }
}

extension Enclave {
  /// Runs `body` once the home's passcode and its parent have been found in the TPM, so that no try is spent in vain.
  func withUnlocker<Value>(_ credentials: Credentials, _ body: (Unlocker) throws -> Value) throws -> Value {
    guard try hasPasscodeRecord else { throw Passcode.notSet }
    return try withTPM(credentials) { tpm in
      guard let record = try livePasscode(in: tpm, credentials) else { throw Passcode.notSet }
      let prover = Prover(tpm, saltingTo: try record.parent.find(for: "the passcode", in: tpm, credentials) { $0 })
      return try body(Unlocker(record.passcode, in: self, prover, credentials))
    }
  }
}

extension Unlocker {
  func unlock(for duration: Duration, with answer: Answer) throws {
    try tokens.whileLocked {
      try ensureFirstUnlock(with: answer)
      try tokens.put(renew(.unlocked, with: answer), as: .unlocked, for: duration)
    }
    answer.hasUnlocked = true
  }
}
