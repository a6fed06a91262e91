import EnclaveCrypto
import EnclavePresence
import EnclaveTPMStructures

/// Holds the service's key, and decides what it vouches for.
struct ApprovalSigner: Sendable {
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

/// What a user has approved, and so what the service may sign on one connection.
struct Permit {
  let request: ApprovalRequest
  let binding: PresenceBinding
  private let reuseEnd: Duration
  /// Nil once anything has been signed.
  private var firstUseEnd: Duration?

  init(_ request: ApprovalRequest, _ binding: PresenceBinding, at now: Duration, firstUseTime: Duration) {
    self.request = request
    self.binding = binding
    reuseEnd = now + .seconds(request.reuseSeconds)
    firstUseEnd = now + firstUseTime
  }

  var end: Duration { max(reuseEnd, firstUseEnd ?? reuseEnd) }

  /// What to sign for this command. Of all that it covers, the client chose only the nonce and the command.
  mutating func spend(on command: KeyCommand, nonce: [UInt8], at now: Duration) throws -> Approval {
    let isFirstUse = exchange(&firstUseEnd, with: nil).map { now < $0 && command == request.command } ?? false
    guard !request.isOfEveryKey, isFirstUse || now < reuseEnd else { throw Self.lacking }
    return try Approval(
      nonce: nonce, commandDigest: command.digest(keyName: request.keyName),
      reference: binding.reference(for: request.factor))
  }

  /// The same under an approval of every key, where the client also chose the key.
  func approval(
    of command: KeyCommand, by keyName: [UInt8], with factor: PresenceFactor, nonce: [UInt8], at now: Duration
  )
    throws -> Approval
  {
    guard request.coversAnyKey(with: factor), now < reuseEnd else { throw Self.lacking }
    let pinned =
      factor == request.factor ? binding : PresenceBinding(serviceKey: binding.serviceKey, user: binding.user)
    return try Approval(
      nonce: nonce, commandDigest: command.digest(keyName: keyName), reference: pinned.reference(for: factor))
  }

  static let lacking: PresenceDenial = PresenceDenial(
    .notApproved, "No approval covers this operation: it was used, has ended, or was for something else.")
}
