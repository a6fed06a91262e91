import EnclaveCoding
import EnclaveCrypto
import EnclavePresence
import EnclavePresenceService
import EnclaveSystem
import EnclaveTPMStructures
import TPMEnclave

/// The presence service for one ``SoftwareTPM``, with a script in place of the user.
///
/// It is the real service's protocol and signing code, run in this process with no need for root, and the TPM checks
/// its approvals as it checks real ones. Get one from ``SoftwareTPM/startPresence()``.
public final class ScriptedPresence: Sendable {
  /// What the user does about a prompt.
  public struct Answer: Hashable, Sendable {
    /// The user authenticates, and the operation goes ahead.
    public static let approve: Answer = Answer(denial: nil)
    /// The user offers a wrong finger or password.
    public static let refuse: Answer = Answer(denial: PresenceDenial(.refused, "The user was not recognised."))
    /// The user dismisses the prompt.
    public static let cancel: Answer = Answer(denial: PresenceDenial(.cancelled, "The prompt was dismissed."))
    /// Nothing can show the prompt, as in a job with no desktop and no terminal.
    public static let noAgent: Answer = Answer(
      denial: PresenceDenial(.noAgent, "There is no authentication agent to show the prompt."))
    /// The prompt stays open until `release` or until it is withdrawn.
    package static let hold: Answer = Answer(denial: nil, holds: true)

    let denial: PresenceDenial?
    var holds: Bool = false
  }

  private let socket: String
  private let user: ScriptedUser
  /// Nil once stopped.
  private let server: Monitor<PresenceServer?>
  private let hasEnded: Monitor<Bool> = Monitor(false)
  private let lines: Monitor<[String]> = Monitor([])

  /// Who can connect is up to the folder of `socket`.
  package init(
    socket: String, key: SoftwareP256Key, enrolment: Int? = 0, limits: PresenceLimits = PresenceLimits(),
    clock: @escaping @Sendable () -> Duration = { BootClock.now }
  ) throws {
    self.socket = socket
    user = ScriptedUser(enrolment: enrolment)
    let running = try PresenceServer(
      listening: UnixSocket.listen(at: socket, mode: 0o666), key: key, authenticator: user, limits: limits, clock: clock
    ) { [lines] line in lines.withLock { $0.append(line) } }
    try WorkerThread.detach { [hasEnded] in
      try? running.run()
      hasEnded.withLock { $0 = true }
    }
    server = Monitor(running)
  }

  deinit { stop() }

  /// The answer to every prompt for which none is queued. At first it is ``Answer/approve``.
  public var defaultAnswer: Answer {
    get { user.state.withLock { $0.defaultAnswer } }
    set { user.state.withLock { $0.defaultAnswer = newValue } }
  }

  /// Queues answers for the next prompts, one each and in order.
  public func enqueue(_ answers: Answer...) { user.state.withLock { $0.queue += answers } }

  /// The text of each prompt so far, oldest first, whatever its answer.
  public var prompts: [String] { shown.map(\.text) }

  /// Enrols another finger. Keys made with `biometryCurrentSet` until now never work again, and other keys still do.
  public func changeEnrolledPrints() {
    user.state.withLock { $0.enrolment = Int.random(in: 1 ... .max) }
  }

  /// Stops the service, which withdraws its prompts and ends its approvals. A second call does nothing.
  public func stop() {
    server.withLock { server in
      guard let running = exchange(&server, with: nil) else { return }
      try? Files.remove(socket)
      running.stop()
      _ = hasEnded.wait(until: nil) { $0 ? true : nil }
    }
  }
}

extension ScriptedPresence {
  package var shown: [PresencePrompt] { user.state.withLock { $0.shown } }

  /// What the service has logged.
  package var log: [String] { lines.withLock { $0 } }

  /// How many held prompts were withdrawn.
  package var withdrawals: Int { user.state.withLock { $0.withdrawals } }

  var enrolment: Int? { user.state.withLock { $0.enrolment } }

  package func removeEnrolledPrints() { user.state.withLock { $0.enrolment = nil } }

  /// Answers the prompt that is held, or else the next one to be.
  package func release(_ answer: Answer) { user.state.withLock { $0.releases.append(answer) } }

  /// Blocks until so many prompts have been shown in all. False if that takes a minute.
  package func waitForPrompts(_ count: Int) -> Bool { wait { $0.shown.count >= count } }

  /// The same for prompts that were withdrawn.
  package func waitForWithdrawals(_ count: Int) -> Bool { wait { $0.withdrawals >= count } }

  private func wait(for condition: (ScriptedUser.State) -> Bool) -> Bool {
    user.state.wait(until: Deadline(after: .seconds(60))) { condition($0) ? true : nil } ?? false
  }
}

/// Stands in for polkit, the fingerprint reader and the person in front of them.
private struct ScriptedUser: Authenticator {
  struct State {
    /// Stands for the set of enrolled prints. Nil if there are none.
    var enrolment: Int?
    var defaultAnswer: ScriptedPresence.Answer = .approve
    var queue: [ScriptedPresence.Answer] = []
    var releases: [ScriptedPresence.Answer] = []
    var shown: [PresencePrompt] = []
    var withdrawals: Int = 0
  }

  let state: Monitor<State>

  init(enrolment: Int?) { state = Monitor(State(enrolment: enrolment)) }

  func enrolledSet(for factor: PresenceFactor, of caller: PresenceCaller) throws -> [UInt8] {
    guard factor != .presence else { return [] }
    guard let enrolment = state.withLock({ $0.enrolment }) else {
      throw PresenceDenial(.notEnrolled, "This user has no enrolled fingerprint.")
    }
    return factor == .biometryCurrentSet ? try HashAlgorithm.sha256.hash(Fields.bytes(of: enrolment)) : []
  }

  func authenticate(_ prompt: PresencePrompt, notify: @escaping @Sendable (String) -> Void) throws {
    var answer = state.withLock { state in
      state.shown.append(prompt)
      return state.queue.isEmpty ? state.defaultAnswer : state.queue.removeFirst()
    }
    while answer.holds {
      do {
        answer =
          try state.waitUnlessCancelled(until: nil) { $0.releases.isEmpty ? nil : $0.releases.removeFirst() } ?? answer
      } catch {
        state.withLock { $0.withdrawals += 1 }
        throw error
      }
    }
    if let denial = answer.denial { throw denial }
  }
}
