import EnclaveCrypto
import EnclavePresence
import EnclaveTPMStructures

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
    guard isFirstUse || now < reuseEnd else { throw Self.lacking }
    return try Approval(
      nonce: nonce, commandDigest: command.digest(keyName: request.keyName),
      reference: binding.reference(for: request.factor))
  }

  static let lacking: PresenceDenial = PresenceDenial(
    .notApproved, "No approval covers this operation: it was used, has ended, or was for something else.")
}
