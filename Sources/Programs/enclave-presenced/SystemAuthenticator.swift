import EnclavePresenceService
import EnclaveTPMStructures

/// The machine's own authentication. polkit does not say which factor passed, so a fingerprint goes through PAM.
struct SystemAuthenticator: Authenticator {
  func enrolledSet(for factor: PresenceFactor, of caller: PresenceCaller) throws -> [UInt8] {
    guard factor != .presence else {
      try Polkit.requireOffered(to: caller)
      return []
    }
    try PAMService.requireFingerprintAlone()
    let prints = try EnrolledPrints(of: caller.user)
    return factor == .biometryCurrentSet ? try prints.digest() : []
  }

  func authenticate(_ prompt: PresencePrompt, notify: @escaping @Sendable (String) -> Void) throws {
    guard prompt.factor != .presence else { return try Polkit.authenticate(prompt) }
    try FingerCheck.run(for: EnrolledPrints(of: prompt.caller.user).account, notify: notify)
  }
}
