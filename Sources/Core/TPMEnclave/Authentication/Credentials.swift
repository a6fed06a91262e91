import EnclaveSystem
import EnclaveTPMDriver
import EnclaveTPMStructures

/// The answers that one operation has gathered. They last as long as it does, whatever the context's reuse time.
///
/// Nobody is asked while the TPM is held. An operation that lacks an answer there fails, as it would if nobody could be
/// asked. `Enclave.withTPM` then lets go of the TPM, asks, and runs it again.
final class Credentials {
  /// What an operation can have only by starting again.
  enum Need {
    case secret(Demand)
    case approval(KeyCommand)
    /// The next way to read a hierarchy's password, which takes nobody.
    case anotherReading
  }

  private let context: AuthenticationContext?
  private var answers: [Demand.Slot: Answer] = [:]
  private var unanswerable: Set<Demand.Slot> = []
  private var refusedReadings: [Demand.Slot: Int] = [:]
  private var grant: Grant?
  /// An operation that waits for the TPM was still asked for at once with those before it.
  private let began: Duration = BootClock.now
  /// What was last found lacking, and the cause of the error that said so.
  private var lack: (need: Need, cause: EnclaveError.Cause?)?

  /// Whether this operation has found the home unlocked, so that a lock in the middle of it was meant to hold.
  var hasSeenHomeOpen: Bool = false

  init(_ context: AuthenticationContext?) { self.context = context }

  // MARK: While the TPM is held

  /// Fails where a person would have to be asked.
  func answer(_ demand: Demand) throws -> Answer {
    if let held = answers[demand.slot], demand.accepts(held) { return held }
    if demand.isFresh { context?.forget(demand.slot) }
    guard let answer = try context?.answerAtHand(demand, wanted: began) else {
      throw lacking(.secret(demand), demand.unanswered)
    }
    answers[demand.slot] = answer
    return answer
  }

  /// Fails where the user would have to be asked.
  func grant(covering command: KeyCommand, for key: EnclaveKey) throws -> Grant {
    if let grant, grant.covers(command) { return grant }
    guard let shared = context?.grantAtHand(for: key) else { throw lackingApproval(of: command, for: key) }
    return shared
  }

  func lackingApproval(of command: KeyCommand, for key: EnclaveKey) -> EnclaveError {
    let error = EnclaveError(
      .authenticationRequired, "Using \(key.label) takes the user's approval.", cause: .needsPresence, facts: key.facts)
    return lacking(.approval(command), error)
  }

  func holds(_ demand: Demand) -> Bool { answers[demand.slot].map(demand.accepts) ?? false }

  var holdsGrant: Bool { grant != nil }

  func refusedReadings(of slot: Demand.Slot) -> Int { refusedReadings[slot, default: 0] }

  /// The error has no response code, so that nothing takes it for the refusal of the whole answer.
  func lackingAnotherReading(of slot: Demand.Slot, after refusal: EnclaveError) -> EnclaveError {
    refusedReadings[slot, default: 0] += 1
    return lacking(
      .anotherReading, EnclaveError(refusal.code, refusal.message, cause: .readingRefused, hint: refusal.hint))
  }

  /// For a secret that has just been changed.
  func replace(_ slot: Demand.Slot, with answer: Answer) {
    context?.forget(slot)
    answers[slot] = answer
  }

  private func lacking(_ need: Need, _ error: EnclaveError) -> EnclaveError {
    lack = (need, error.cause)
    return error
  }

  // MARK: While it is not

  func mayGetApproval(for key: EnclaveKey) -> Bool {
    context?.provider.involvesPerson == true || context?.grantAtHand(for: key) != nil
  }

  func isAtHand(_ demand: Demand) throws -> Bool { try context?.answerAtHand(demand) != nil }

  /// What would mend `error`, if that is something that a person can give.
  func need(behind error: EnclaveError) -> Need? { lack.flatMap { $0.cause == error.cause ? $0.need : nil } }

  /// Prompts, unless the answer is here already. Returns false if there is no way to ask.
  @discardableResult
  func ask(_ demand: Demand) throws -> Bool {
    if holds(demand) { return true }
    guard !unanswerable.contains(demand.slot) else { return false }
    answers[demand.slot] = try context?.ask(demand)
    if answers[demand.slot] == nil { unanswerable.insert(demand.slot) }
    return answers[demand.slot] != nil
  }

  func ask(toApprove command: KeyCommand, for key: EnclaveKey) throws {
    guard let factor = key.accessControl.rules.user.factor else { return }
    grant = try context?.ask(toApprove: command, by: factor, for: key)
    guard grant == nil else { return }
    // A service that is missing, or changed prints, are the deeper fault.
    try key.requireBinding(from: PresenceConnection.open(key.enclave))
    let error = EnclaveError(
      .authenticationRequired, "Using \(key.label) takes a fingerprint, and prompts are turned off.",
      cause: .needsPresence, facts: key.facts)
    throw error.leading(to: .promptsAreOff, hint: "Pass a context whose provider is not only `fixed`.")
  }
}

extension Enclave {
  /// Runs `body` on the TPM, and runs it again each time that a person has given what it lacked. This is the one place
  /// where an operation starts again. `approve` gets the user's approval of a command, or throws.
  func withTPM<Value>(
    _ credentials: Credentials, approve: ((KeyCommand) throws -> Void)? = nil, _ body: (TPM) throws -> Value
  ) throws -> Value {
    while true {
      do {
        return try withTPM { try $0.reportingLockoutFirst(credentials, body) }
      } catch let error as EnclaveError {
        switch (credentials.need(behind: error), approve) {
        case (.secret(let demand), _): guard try credentials.ask(demand) else { throw error }
        case (.approval(let command), let approve?): try approve(command)
        case (.anotherReading, _): continue
        default: throw error
        }
      }
    }
  }
}

extension TPM {
  /// Nobody should be asked for a secret that the TPM would not take.
  fileprivate func reportingLockoutFirst<Value>(_ credentials: Credentials, _ body: (TPM) throws -> Value) throws
    -> Value
  {
    do {
      return try body(self)
    } catch let error as EnclaveError {
      if case .secret(let demand) = credentials.need(behind: error), demand.isCounted { try requireNoLockout() }
      throw error
    }
  }
}
