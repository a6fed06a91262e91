import EnclaveTPMDriver

/// The answers that one operation has gathered. They last as long as it does, whatever the context's reuse time.
final class Credentials {
  private let context: AuthenticationContext?
  private var answers: [Demand.Slot: Answer] = [:]
  private var unanswerable: Set<Demand.Slot> = []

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
    answers[demand.slot] = try context?.ask(demand)
    if answers[demand.slot] == nil { unanswerable.insert(demand.slot) }
  }

  fileprivate func requireWayToAsk(_ demand: Demand) throws {
    if context == nil || unanswerable.contains(demand.slot) { throw demand.unanswered }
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
            if case let state = try tpm.state(), state.isLockedOut { throw state.lockout() }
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
