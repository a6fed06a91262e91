import EnclaveCoding
import EnclaveTPMDriver
import EnclaveTPMStructures

/// A secret that the TPM counts guesses at.
enum CountedSecret {
  case passcode(in: Enclave)
  case password(of: EnclaveKey)

  fileprivate var enclave: Enclave {
    switch self {
    case .passcode(let enclave): enclave
    case .password(let key): key.enclave
    }
  }

  fileprivate var advice: String {
    guard case .password(let key) = self, key.isAdopted else { return "" }
    return " If tpm2-tools took it from a file, that file's last line end is part of it: give a file with one more."
  }

  /// A passcode's authValue is salted, and so tells passcodes apart by itself. An adopted key's password is not.
  fileprivate var owner: [UInt8] { if case .password(let key) = self { key.blob.publicArea.name } else { [] } }
}

extension TPM {
  /// Runs commands that prove `answer`, and explains their refusal.
  func guessing<Value>(_ answer: Answer, at secret: CountedSecret, _ body: (SecretBytes) throws -> Value) throws
    -> Value
  {
    do {
      return try answer.use { authValue in
        try RecentGuesses(in: secret.enclave).trying(authValue, of: secret.owner, wanted: answer.wanted) {
          try body(authValue)
        }
      } refusal: {
        wrongGuess(at: secret, $0)
      }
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
      hint: left == 0
        ? state.wayOut : "The TPM gives back one try every \(state.recoveryInterval.inWords)." + secret.advice,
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
