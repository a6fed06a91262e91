import EnclaveCoding
import EnclaveTPMDriver

extension TPM {
  /// Runs commands that prove a secret which the TPM counts guesses at. `secret` names it at the start of a sentence.
  func guessing<Value>(_ answer: Answer, at secret: String, _ body: (SecretBytes) throws -> Value) throws -> Value {
    do {
      return try answer.use(body) { wrongGuess(secret, $0) }
    } catch let error as EnclaveError where error.response == .lockout {
      throw (try? state())?.lockout(tpmCode: error.tpmCode) ?? error
    }
  }

  private func wrongGuess(_ secret: String, _ refusal: EnclaveError) -> EnclaveError {
    var (message, hint): (String, String?) = ("\(secret) is wrong.", nil)
    if refusal.response == .authorizationFailed, let state = try? state(), state.recoveryInterval > .zero {
      let left = state.triesLeft
      message += left == 0 ? " No tries are left." : left == 1 ? " 1 try is left." : " \(left) tries are left."
      hint = left == 0 ? state.wayOut : "The TPM gives back one try every \(state.recoveryInterval.inWords)."
    }
    return EnclaveError(.authenticationFailed, message, hint: hint, tpmCode: refusal.tpmCode)
  }
}

extension TPMState {
  func lockout(tpmCode: UInt32? = nil) -> EnclaveError {
    EnclaveError(
      .lockedOut, "The TPM is locked out after too many wrong guesses. Keys with nothing to guess still work.",
      hint: wayOut, tpmCode: tpmCode)
  }

  fileprivate var wayOut: String {
    let reset = "run `enclave lockout reset`" + (hasLockoutPassword ? " with the lockout password." : ".")
    guard maximumTries > 0 else { return "This TPM is set to allow no tries at all; its owner must raise that limit." }
    let wait = recoveryInterval * max(failedTries - maximumTries + 1, 1)
    return "Wait up to \(wait.inWords) with the machine on, or \(reset)"
  }
}
