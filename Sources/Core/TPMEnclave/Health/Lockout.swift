import EnclaveCoding
import EnclaveSystem
import EnclaveTPMDriver

extension Enclave {
  /// Clears the TPM's count of wrong guesses. It tries the lockout password once, and only if one is set: a wrong one
  /// bars the right one too, often for a day.
  public func resetLockout(context: AuthenticationContext? = nil) async throws {
    try await BlockingPool.run { try blocking.resetLockout(context: context) }
  }
}

extension Enclave.Blocking {
  /// Clears the TPM's count of wrong guesses. It tries the lockout password once, and only if one is set.
  public func resetLockout(context: AuthenticationContext? = nil) throws {
    let credentials = Credentials(context)
    let demand = Demand(
      slot: Demand.Slot(kind: .lockoutPassword, owner: []),
      message: "Resetting the count of guesses takes the TPM's lockout password. There is only one try.",
      cause: .needsLockoutPassword, isFresh: true)
    try enclave.withTPM(credentials) { tpm in
      let state = try tpm.state()
      let answer = state.hasLockoutPassword ? try credentials.answer(demand) : Answer(.empty, wasTyped: false)
      guard !state.hasLockoutPassword || !answer.unprovenValue.isEmpty else {
        throw EnclaveError(.malformedInput, "The lockout password is empty, and the TPM's is not, so it was not tried.")
      }
      try state.explainingBarredLockoutPassword {
        try answer.use {
          try tpm.resetLockout(password: $0.withoutToolsPrefix.asSetUpWroteIt)
        } refusal: { refusal in
          EnclaveError(
            .authenticationFailed, "The lockout password is wrong.", cause: .wrongLockoutPassword,
            hint: state.lockoutPasswordWait,
            tpmCode: refusal.tpmCode)
        }
      }
    }
  }

  /// Gives the TPM a random lockout password, which `saving` must keep first, and the limits that Windows uses: 32
  /// tries, one given back every 10 minutes, and a day after a wrong lockout password.
  package func setUpLockout(saving: (SecretBytes) throws -> Void) throws {
    try enclave.withTPM { tpm in
      let state = try tpm.state()
      guard !state.hasLockoutPassword else {
        throw EnclaveError(
          .alreadyExists, "The TPM has a lockout password already, and was left alone.",
          hint: "Another system on this machine, such as Windows, may have set it.")
      }
      // Text, so that it can be typed and kept in a password manager; 32 bytes is the most that every TPM takes.
      let password = TextEncoding.hex.encode(secret: try .random(count: 16))
      let cover = try tpm.startSession(saltedTo: tpm.createSaltKey())
      try saving(password)
      try state.explainingBarredLockoutPassword {
        try tpm.protectLockout(with: password, tries: 32, recoverySeconds: 600, lockoutSeconds: 86_400, cover: cover)
      }
    }
  }
}

extension TPMState {
  fileprivate var lockoutPasswordWait: String {
    let wait =
      lockoutRecovery == .zero ? "until the next reboot" : "for up to \(lockoutRecovery.inWords) of running time"
    return "The TPM will not take it \(wait)."
  }

  fileprivate func explainingBarredLockoutPassword(_ commands: () throws -> Void) throws {
    do { try commands() } catch let error as EnclaveError where error.response == .lockout {
      throw EnclaveError(
        .lockedOut, "A wrong lockout password was given earlier.", hint: lockoutPasswordWait, tpmCode: error.tpmCode)
    }
  }
}

extension SecretBytes {
  /// Whether this is a lockout password of our own making, whatever saving or pasting it may have added.
  package var isOurLockoutPassword: Bool { ourLockoutPassword != nil }

  /// Any password but our own is left as it is.
  fileprivate var asSetUpWroteIt: SecretBytes { ourLockoutPassword ?? self }

  private var ourLockoutPassword: SecretBytes? {
    withUnsafeBytes { bytes in
      let words = bytes.split(maxSplits: 1, whereSeparator: \.isWhiteSpace)
      guard words.dropFirst().joined().allSatisfy(\.isWhiteSpace), let word = words.first, word.count == 32,
        word.allSatisfy({ "0123456789abcdef".utf8.contains($0) })
      else { return nil }
      return SecretBytes(UnsafeRawBufferPointer(rebasing: word))
    }
  }
}
