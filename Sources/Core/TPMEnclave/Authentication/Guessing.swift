import EnclaveCoding
import EnclaveTPMDriver

/// A secret that the TPM counts guesses at.
enum CountedSecret {
  case passcode
  case password(of: EnclaveKey)
}

extension TPM {
  /// Runs commands that prove `answer`, and explains their refusal.
  func guessing<Value>(_ answer: Answer, at secret: CountedSecret, _ body: (SecretBytes) throws -> Value) throws
    -> Value
  {
    do {
      return try answer.use(body) { wrongGuess(at: secret, $0) }
    } catch let error as EnclaveError where error.response == .lockout {
      throw (try? state())?.lockout(tpmCode: error.tpmCode) ?? error
    }
  }

  func requireNoLockout() throws {
    let state = try state()
    if state.isLockedOut { throw state.lockout() }
  }

  private func wrongGuess(at secret: CountedSecret, _ refusal: EnclaveError) -> EnclaveError {
    let (message, cause, keyName): (String, EnclaveError.Cause, String?) =
      switch secret {
      case .passcode: ("The passcode is wrong.", .wrongPasscode, nil)
      case .password(let key): ("The password of \(key.label) is wrong.", .wrongPassword, key.name)
      }
    guard refusal.response == .authorizationFailed, let state = try? state(), state.recoveryInterval > .zero else {
      return EnclaveError(
        .authenticationFailed, message, cause: cause, facts: EnclaveError.Facts(keyName: keyName),
        tpmCode: refusal.tpmCode)
    }
    let left = state.triesLeft
    let count = left == 0 ? "No tries are left." : left == 1 ? "1 try is left." : "\(left) tries are left."
    return EnclaveError(
      .authenticationFailed, "\(message) \(count)", cause: cause,
      facts: EnclaveError.Facts(keyName: keyName, triesLeft: left, wait: left == 0 ? state.wait : nil),
      hint: left == 0 ? state.wayOut : "The TPM gives back one try every \(state.recoveryInterval.inWords).",
      tpmCode: refusal.tpmCode)
  }
}

extension TPMState {
  func lockout(tpmCode: UInt32? = nil) -> EnclaveError {
    EnclaveError(
      .lockedOut, "The TPM is locked out after too many wrong guesses. Keys with nothing to guess still work.",
      cause: .tooManyGuesses, facts: EnclaveError.Facts(triesLeft: 0, wait: wait), hint: wayOut, tpmCode: tpmCode)
  }

  /// Nil if waiting would not help.
  fileprivate var wait: Duration? {
    maximumTries > 0 ? recoveryInterval * max(failedTries - maximumTries + 1, 1) : nil
  }

  fileprivate var wayOut: String {
    guard let wait else { return "This TPM is set to allow no tries at all; its owner must raise that limit." }
    let means = hasLockoutPassword ? " with the lockout password" : ""
    return "Wait up to \(wait.inWords) with the machine on, or reset the count\(means)."
  }
}

// A hierarchy's password is looked for only if one is set.
extension TPM {
  /// Runs `body` as the TPM's owner.
  func asOwner<Value>(to purpose: String, _ credentials: Credentials, _ body: (Authorization) throws -> Value) throws
    -> Value
  {
    try withPassword(.owner, to: purpose, credentials) { try body(hierarchyAuthorization($0)) }
  }

  /// Lends `body` the endorsement password, which is empty on most machines.
  func withEndorsementPassword<Value>(_ credentials: Credentials, _ body: (SecretBytes) throws -> Value) throws -> Value
  {
    try withPassword(.endorsement, to: "use its endorsement key", credentials) {
      try Self.requireFitForHierarchy($0)
      return try body($0)
    }
  }

  private enum Hierarchy: String {
    case owner, endorsement
  }

  private func withPassword<Value>(
    _ hierarchy: Hierarchy, to purpose: String, _ credentials: Credentials, _ body: (SecretBytes) throws -> Value
  ) throws -> Value {
    let isOwner = hierarchy == .owner
    let demand = Demand(
      slot: Demand.Slot(kind: isOwner ? .ownerPassword : .endorsementPassword, owner: Array(address.tcti.utf8)),
      message: "The TPM has an \(hierarchy.rawValue) password, which is needed to \(purpose).",
      cause: isOwner ? .needsOwnerPassword : .needsEndorsementPassword)
    do {
      let state = try state()
      guard isOwner ? state.hasOwnerPassword : state.hasEndorsementPassword else { return try body(.empty) }
      return try credentials.answer(demand).use(body) {
        EnclaveError(
          .authenticationFailed, "The TPM's \(hierarchy.rawValue) password is wrong.",
          hint: "It is the password of the TPM itself, not of a key or a login.", tpmCode: $0.tpmCode)
      }
    } catch let error as EnclaveError where error.response == .hierarchyDisabled {
      throw EnclaveError(
        .unavailable, "The TPM's \(isOwner ? "storage" : "endorsement") hierarchy is turned off.",
        hint: "Turn it on in the firmware settings.", tpmCode: error.tpmCode)
    }
  }
}
