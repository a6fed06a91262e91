import EnclaveCoding
import EnclavePresence
import EnclaveSystem
import EnclaveTPMStructures

/// How operations get the secrets that they need, as `LAContext` does on Apple's systems.
///
/// The library never prompts unless a context's provider does. One context can serve many keys and tasks at once.
public final class AuthenticationContext: Sendable {
  private struct State {
    var answers: [Demand.Slot: (answer: Answer, expiry: Duration?)] = [:]
    /// Approvals with a reuse time, by the key's Name, which is empty for one of every key.
    var grants: [[UInt8]: Grant] = [:]
    /// Dismisses the prompt that is showing.
    var prompt: Cancellation?
    /// Contexts of `askingOnce` that are at work for this one.
    var helpers: [AuthenticationContext] = []
    /// An agent keeps the answers that are to be reused, for as long as their connection lasts.
    var agentConnections: [String: UnixSocket] = [:]
  }

  /// What an agent adds to the context of one request.
  struct Hosting: Sendable {
    /// Follows the message of each prompt for a secret that will be reused.
    let notice: String?
    let knownPasscodeUnlocks: Bool
    let willPrompt: @Sendable () throws -> Void
  }

  /// Why the secret is wanted, which prompts show.
  public let reason: String?
  /// How long an answer serves later operations without another prompt. Time spent suspended counts.
  public let reuseDuration: Duration
  let provider: CredentialProvider
  let approvalReuse: Duration
  private let hosting: Hosting?
  private let state: Monitor<State>

  /// Makes a context.
  ///
  /// - Parameters:
  ///   - reason: Why the secret is wanted, which prompts show.
  ///   - credentials: Where secrets come from.
  ///   - reuseDuration: How long an answer serves later operations. By default each operation asks. An approval
  ///     through the presence service serves its one key, for 5 minutes at most, and its prompt says so.
  public convenience init(reason: String? = nil, credentials: CredentialProvider, reuseDuration: Duration = .zero) {
    self.init(reason: reason, credentials: credentials, reuseDuration: reuseDuration, approvalReuse: reuseDuration)
  }

  /// Makes a context that asks at each operation as `CredentialProvider.automatic` does, like a new `LAContext`.
  public convenience init(reason: String? = nil) { self.init(reason: reason, credentials: .automatic) }

  private init(
    reason: String?, credentials: CredentialProvider, reuseDuration: Duration, approvalReuse: Duration,
    hosting: Hosting? = nil, state: Monitor<State> = Monitor(State())
  ) {
    self.hosting = hosting
    self.state = state
    self.approvalReuse = approvalReuse
    self.reason = reason
    self.reuseDuration = reuseDuration
    provider = credentials
  }

  /// Forgets every answer, and cancels a prompt that is showing. The next operation asks again.
  public func invalidate() {
    // In this order: a prompt that stores its answer after the forgetting then sees the cancel, and forgets it itself.
    let (prompt, helpers) = state.withLock { ($0.prompt, $0.helpers) }
    prompt?.cancel()
    forgetEverything()
    for helper in helpers { helper.invalidate() }
  }

  /// Runs several operations that are one act to the user, and so ask once, even if `context` reuses nothing. An
  /// approval stays bound to its one operation unless there is an `approvalReuse`.
  package static func askingOnce<Value>(
    _ context: AuthenticationContext?, approvalReuse: Duration = .zero, _ body: (AuthenticationContext?) throws -> Value
  ) rethrows -> Value {
    guard let context, context.reuseDuration <= .zero else { return try body(context) }
    let helper = AuthenticationContext(
      reason: context.reason, credentials: context.provider, reuseDuration: .seconds(3600), approvalReuse: approvalReuse
    )
    context.state.withLock { $0.helpers.append(helper) }
    defer { context.state.withLock { $0.helpers.removeAll { $0 === helper } } }
    return try body(helper)
  }

  /// A context with its own words, which shares this one's answers and takes turns with its prompts.
  package func sharingAnswers(reason: String?, credentials: CredentialProvider) -> AuthenticationContext {
    sharingAnswers(reason: reason, credentials: credentials, nil)
  }

  func sharingAnswers(reason: String?, credentials: CredentialProvider, _ hosting: Hosting?) -> AuthenticationContext {
    AuthenticationContext(
      reason: reason, credentials: credentials, reuseDuration: reuseDuration, approvalReuse: approvalReuse,
      hosting: hosting, state: state)
  }

  /// Wipes the answers whose time is up, and returns whether a person gave any that is left.
  func sweep() -> Bool {
    state.withLock { state in
      Self.dropStaleAnswers(in: &state)
      state.grants = state.grants.filter(\.value.isReusable)
      return state.answers.values.contains(where: \.answer.wasTyped) || !state.grants.isEmpty
    }
  }

  /// Runs an exchange at which the agent may prompt, over the connection that has this context's answers.
  func withConnection<Value>(toAgent path: String, _ body: (inout UnixSocket?) throws -> Value) throws -> Value {
    try prompting(for: "authentication") {
      var connection = state.withLock { $0.agentConnections.removeValue(forKey: path) }
      defer { if approvalReuse > .zero { state.withLock { $0.agentConnections[path] = connection } } }
      return try body(&connection)
    }
  }

  /// A context whose fixed passcode is this one's `newPasscode`.
  package var takingNewPasscode: AuthenticationContext {
    AuthenticationContext(
      reason: reason, credentials: provider.takingNewPasscode, reuseDuration: reuseDuration,
      approvalReuse: approvalReuse)
  }

  /// Asks for a secret that is not the TPM's to check, and is never kept. Returns nil if there is no way to ask.
  package func ask(for kind: CredentialRequest.Kind, isNew: Bool = false, _ message: String) throws -> SecretBytes? {
    try prompting(for: "the \(kind)") {
      try provider.ask(CredentialRequest(kind, isNew: isNew, message: message, reason: reason))
    }
  }

  /// The same context, with this as every key's password.
  package func giving(password: SecretBytes) -> AuthenticationContext {
    sharingAnswers(reason: reason, credentials: .fixed(password: password).or(provider))
  }

  /// An answer that needs no person, and so can be fetched while the TPM is held.
  func answerAtHand(_ demand: Demand, wanted: Duration = BootClock.now) throws -> Answer? {
    if let remembered = remembered(demand) { return remembered }
    guard let secret = provider.known(demand.request(reason: reason)) else { return nil }
    let refusal = provider.refusal(ofKnown: demand)
    var demand = demand
    demand.unlocksIfKnown = hosting?.knownPasscodeUnlocks ?? true
    let answer = try demand.answer(secret, wasTyped: false, refusal: refusal, wanted: wanted)
    // Shared, so that of many tasks with one wrong secret only the first spends a try.
    if demand.mayReuse { state.withLock { $0.answers[demand.slot] = (answer, nil) } }
    return answer
  }

  /// Prompts if need be, one prompt at a time. Returns nil if there is no way to ask.
  func ask(_ demand: Demand) throws -> Answer? {
    if let answer = try answerAtHand(demand) { return answer }
    guard provider.involvesPerson else { return nil }
    var demand = demand
    if demand.mayReuse, let notice = hosting?.notice {
      demand.message = "\(demand.message.cut(toBytes: 350)) \(notice)"
    }
    // Prompts take turns, and requests that wait for theirs are still at once.
    let wanted = BootClock.now
    return try prompting(for: "the \(demand.slot.kind)") {
      if let answeredMeanwhile = remembered(demand) { return answeredMeanwhile }
      guard let secret = try provider.ask(demand.request(reason: reason)) else { return nil }
      let refusal = try provider.refusal(ofTyped: secret, for: demand)
      let answer = try demand.answer(secret, wasTyped: true, refusal: refusal, wanted: wanted)
      if demand.mayReuse { remember(answer, as: demand.slot) }
      return answer
    }
  }

  func grantAtHand(for key: EnclaveKey) -> Grant? {
    state.withLock { state in
      state.grants = state.grants.filter(\.value.isReusable)
      return state.grants[key.blob.publicArea.name] ?? state.grants[[]].flatMap { $0.coversAsAnyKey(key) ? $0 : nil }
    }
  }

  /// Has the presence service ask the user. Returns nil if the provider involves no person.
  func ask(toApprove command: KeyCommand, by factor: PresenceFactor, for key: EnclaveKey) throws -> Grant? {
    guard let prompt = provider.approval else { return grantAtHand(for: key) }
    let seconds = approvalSeconds
    let request = ApprovalRequest(
      factor: factor, keyName: key.blob.publicArea.name, keyLabel: key.label, command: command, reason: reason ?? "",
      reuseSeconds: seconds)
    return try prompting(for: "approval") {
      if let grantedMeanwhile = grantAtHand(for: key) { return grantedMeanwhile }
      let connection = try PresenceConnection.open(key.enclave)
      try key.requireBinding(from: connection)
      let grant = try Grant(request, through: connection, prompt: prompt)
      if seconds > 0 { state.withLock { $0.grants[request.keyName] = grant } }
      return grant
    }
  }

  /// Has the presence service ask the user for every key that `factor` opens. False if the provider involves no person.
  func ask(toApproveEveryKeyBy factor: PresenceFactor, in enclave: Enclave) throws -> Bool {
    func isAtHand() -> Bool {
      state.withLock { $0.grants[[]].map { $0.isReusable && $0.request.coversAnyKey(with: factor) } ?? false }
    }
    guard !isAtHand(), let prompt = provider.approval else { return isAtHand() }
    let request = ApprovalRequest(ofEveryKeyBy: factor, reason: reason ?? "", reuseSeconds: approvalSeconds)
    try prompting(for: "approval") {
      guard !isAtHand() else { return }
      let grant = try Grant(request, through: .open(enclave), prompt: prompt)
      state.withLock { $0.grants[[]] = grant }
    }
    return true
  }

  private var approvalSeconds: UInt32 {
    min(UInt32(clamping: approvalReuse.components.seconds), ApprovalRequest.longestReuseSeconds)
  }

  /// For when the password that the provider knows has changed.
  package func forgetPasswords() { state.withLock { $0.answers = $0.answers.filter { $0.key.kind != .password } } }

  /// Keeps an answer for the reuse time.
  func remember(_ answer: Answer, as slot: Demand.Slot) {
    guard reuseDuration > .zero else { return }
    let expiry = BootClock.now + min(reuseDuration, .seconds(Int32.max))
    state.withLock { $0.answers[slot] = (answer, expiry) }
  }

  func forget(_ slot: Demand.Slot) { state.withLock { $0.answers[slot] = nil } }

  private func remembered(_ demand: Demand) -> Answer? {
    state.withLock { state in
      Self.dropStaleAnswers(in: &state)
      return state.answers[demand.slot].map(\.answer).flatMap { demand.accepts($0) ? $0 : nil }
    }
  }

  private static func dropStaleAnswers(in state: inout State) {
    let now = BootClock.now
    state.answers = state.answers.filter { !$0.value.answer.wasRefused && $0.value.expiry.map { now < $0 } ?? true }
  }

  private func forgetEverything() {
    let grants = state.withLock { state in
      state.answers = [:]
      state.agentConnections = [:]
      return exchange(&state.grants, with: [:])
    }
    for grant in grants.values { grant.withdraw() }
  }

  /// Runs one prompt at a time, under a cancellation that `invalidate` can trigger too.
  private func prompting<Value>(for wanted: String, _ body: () throws -> Value) throws -> Value {
    try hosting?.willPrompt()
    let dismissal = Cancellation()
    _ = try state.waitUnlessCancelled(until: nil) { state -> Bool? in
      guard state.prompt == nil else { return nil }
      state.prompt = dismissal
      return true
    }
    defer { state.withLock { $0.prompt = nil } }
    do {
      return try Cancellation.observing(onCancel: dismissal.cancel) {
        try Cancellation.check()
        return try Cancellation.$current.withValue(dismissal) {
          let value = try body()
          try Cancellation.check()
          return value
        }
      }
    } catch is CancellationError {
      try Cancellation.check()
      forgetEverything()
      throw EnclaveError(.authenticationCancelled, "The request for \(wanted) was withdrawn.")
    }
  }
}
