import EnclaveCrypto
import EnclavePresence
import EnclaveTPMStructures

/// Holds the service's key, and decides what it vouches for.
struct Notary: Sendable {
  let key: SoftwareP256Key
  let authenticator: any Authenticator

  func binding(for factor: PresenceFactor, of caller: PresenceCaller) throws -> PresenceBinding {
    let enrolledSet = try authenticator.enrolledSet(for: factor, of: caller)
    // With a set of another length, one factor's reference could be made to equal another's.
    guard enrolledSet.count == (factor == .biometryCurrentSet ? 32 : 0) else {
      throw PresenceDenial(.unavailable, "The presence service could not read the enrolled fingerprints.")
    }
    return PresenceBinding(serviceKey: key.publicKey, user: caller.user, enrolledSet: enrolledSet)
  }

  /// Blocks until the user has answered.
  func authenticate(_ prompt: PresencePrompt, notify: @escaping @Sendable (String) -> Void) throws -> PresenceBinding {
    let before = try binding(for: prompt.factor, of: prompt.caller)
    // A fingerprint reader has no screen, so the client shows the question.
    if prompt.factor != .presence { notify(prompt.text) }
    try authenticator.authenticate(prompt, notify: notify)
    // Otherwise a finger that was enrolled during the prompt could answer for the earlier set.
    guard try binding(for: prompt.factor, of: prompt.caller) == before else {
      throw PresenceDenial(.notEnrolled, "The enrolled fingerprints changed during the prompt.")
    }
    return before
  }

  func sign(_ approval: Approval, under permit: Permit, for caller: PresenceCaller) throws -> P256Signature {
    if permit.request.reuseSeconds > 0, try binding(for: permit.request.factor, of: caller) != permit.binding {
      throw PresenceDenial(.notApproved, "The enrolled fingerprints have changed since the approval.")
    }
    return try key.signature(forDigest: approval.digest())
  }
}
