import EnclaveTPMDriver
import EnclaveTPMStructures

/// The answers that one operation has gathered. They last as long as it does, whatever the context's reuse time.
final class Credentials {
  private let context: AuthenticationContext?
  private var answers: [Demand.Slot: Answer] = [:]
  private var unanswerable: Set<Demand.Slot> = []
  private var grant: Grant?

  /// Whether this operation has found the home unlocked, so that a lock in the middle of it was meant to hold.
  var hasSeenHomeOpen: Bool = false

  init(_ context: AuthenticationContext?) { self.context = context }

  /// For use while the TPM is held. Throws `demand` itself where a person would have to be asked.
  func answer(_ demand: Demand) throws -> Answer {
    if let held = answers[demand.slot], demand.accepts(held) { return held }
    if demand.isFresh { context?.forget(demand.slot) }
    guard let answer = try context?.answerAtHand(demand) else {
      if !demand.isCounted { try requireWayToAsk(demand) }
      throw demand
    }
    answers[demand.slot] = answer
    return answer
  }

  /// Prompts now. Having no way to ask is reported only when the answer is needed, as the TPM may know a deeper fault.
  func ask(_ demand: Demand) throws {
    if let held = answers[demand.slot], demand.accepts(held) { return }
    answers[demand.slot] = try context?.ask(demand)
    if answers[demand.slot] == nil { unanswerable.insert(demand.slot) }
  }

  fileprivate func requireWayToAsk(_ demand: Demand) throws {
    if context == nil || unanswerable.contains(demand.slot) { throw demand.unanswered }
  }

  var mayPromptForApproval: Bool { context?.provider.approval != nil }

  func isAtHand(_ demand: Demand) throws -> Bool { try context?.answerAtHand(demand) != nil }

  /// For use while the TPM is held. Throws `ApprovalNeeded` where the user would have to be asked.
  func grant(covering command: KeyCommand, for key: EnclaveKey) throws -> Grant {
    if let grant, grant.covers(command) { return grant }
    guard let shared = context?.grantAtHand(for: key) else { throw ApprovalNeeded(command: command) }
    return shared
  }

  func ask(toApprove command: KeyCommand, for key: EnclaveKey) throws {
    guard let factor = key.accessControl.rules.user.factor else { return }
    grant = try context?.ask(toApprove: command, by: factor, for: key)
    guard grant == nil else { return }
    // A service that is missing, or changed prints, are the deeper fault.
    try key.requireBinding(from: PresenceConnection.open(key.enclave))
    throw EnclaveError(
      .authenticationRequired, "Using \(key.label) takes a fingerprint, and prompts are turned off.",
      cause: .needsPresence, facts: key.facts
    ).leading(to: .promptsAreOff, hint: "Pass a context whose provider is not only `fixed`.")
  }

  /// For a secret that has just been changed.
  func replace(_ slot: Demand.Slot, with answer: Answer) {
    context?.forget(slot)
    answers[slot] = answer
  }
}

extension Enclave {
  /// Runs `body` on the TPM. When it needs a person, the TPM is let go, they are asked, and `body` starts again.
  func withTPM<Value>(_ credentials: Credentials, _ body: (TPM) throws -> Value) throws -> Value {
    while true {
      do {
        return try withTPM { tpm in
          do { return try body(tpm) } catch let demand as Demand where demand.isCounted {
            try tpm.requireNoLockout()
            throw demand
          }
        }
      } catch let demand as Demand {
        try credentials.requireWayToAsk(demand)
        try credentials.ask(demand)
      }
    }
  }
}
