import EnclaveTPMDriver

/// The answers that one operation has gathered. They last as long as it does, whatever the context's reuse time.
final class Credentials {
  private let context: AuthenticationContext?
  private var answers: [Demand.Slot: Answer] = [:]
  private var unanswerable: Set<Demand.Slot> = []

  init(_ context: AuthenticationContext?) { self.context = context }

  /// For use while the TPM is held. Throws `demand` itself where a person would have to be asked.
  func answer(_ demand: Demand) throws -> Answer {
    if let held = answers[demand.slot], demand.accepts(held) { return held }
    if demand.isFresh { context?.forget(demand.slot) }
    guard let answer = try context?.answerAtHand(demand) else {
      if context == nil || unanswerable.contains(demand.slot) { throw demand.unanswered }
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
      do { return try withTPM(body) } catch let demand as Demand { try credentials.ask(demand) }
    }
  }
}
