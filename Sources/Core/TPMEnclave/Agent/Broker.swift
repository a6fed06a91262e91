import EnclaveCoding
import EnclaveCrypto
import EnclaveSystem
import EnclaveTPMStructures

/// Uses a home's keys on behalf of other programs. Whatever protocol they speak, this words the prompts, reuses
/// answers, spares the TPM's tries and keeps the log.
package final class Broker: Sendable {
  package enum Role: Sendable {
    /// Keeps a busy key loaded, names the caller in every prompt, and never unlocks the home with a known passcode:
    /// a confined client could undo a lock for the whole home.
    case agent
    /// The agent for SSH alone, which does none of that.
    case sshAgent
  }

  package static let longestReuse: Duration = .seconds(86_400)
  /// Each holds a connection that cannot be dropped, and all the others must leave room for new clients.
  private static let mostAtPrompts: Int = ThreadedServer.mostClients / 4
  /// Anyone who can reach a socket can be turned away, and must not flood the log by that.
  private static let mostRefusalsLogged: (count: Int, within: Duration) = (10, .seconds(10))

  package let enclave: Enclave
  private let role: Role
  private let credentials: CredentialProvider
  private let reason: String?
  private let reuse: Duration
  private let answers: ReusedAnswers
  private let holder: KeyHolder?
  private let log: @Sendable (UseRecord) throws -> Void
  /// How many requests of each user are waiting for a person.
  private let atPrompts: Monitor<[UInt32: Int]> = Monitor([:])
  private let refusalsLogged: Monitor<[Duration]> = Monitor([])

  /// - Parameters:
  ///   - enclave: Whose keys to use.
  ///   - role: Which program this is.
  ///   - credentials: Where secrets come from.
  ///   - reason: The agent's own words for its prompts.
  ///   - reuse: How long an answer serves its key, operation, socket and user.
  ///   - log: Told of each use. Any thread may call it.
  package init(
    _ enclave: Enclave, as role: Role, credentials: CredentialProvider, reason: String? = nil, reuse: Duration = .zero,
    log: @escaping @Sendable (UseRecord) throws -> Void
  ) throws {
    guard reuse <= Self.longestReuse else {
      throw EnclaveError(.invalidArgument, "An answer serves for a day at most.")
    }
    self.enclave = enclave
    self.role = role
    self.credentials = credentials.neverResendingRefusedSecrets()
    self.reason = reason
    self.reuse = reuse
    self.log = log
    answers = ReusedAnswers(in: enclave)
    holder = role == .agent ? KeyHolder() : nil
  }

  /// Wipes every answer, and leaves nothing in the TPM. Stop the servers first.
  package func close() {
    answers.forget { _ in true }
    holder?.close()
  }

  // MARK: Clients

  /// Logs a client that is turned away.
  package func admits(_ peer: UnixSocket.Peer, at socket: String, under access: SocketAccess) -> Bool {
    do {
      try access.admit(peer.user)
      return true
    } catch {
      if mayLogRefusal() { record(ClientRequest(.connect, from: Caller(peer, at: socket)), failure: error) }
      return false
    }
  }

  private func mayLogRefusal() -> Bool {
    refusalsLogged.withLock { times in
      times.removeAll { BootClock.now - $0 > Self.mostRefusalsLogged.within }
      guard times.count < Self.mostRefusalsLogged.count else { return false }
      times.append(BootClock.now)
      return true
    }
  }

  /// Ends what was granted to its connection alone.
  package func callerLeft(_ caller: Caller) { answers.forget { $0.connection == caller.connection } }

  /// Writes a line to the log, and returns the failure as the client is to hear it.
  @discardableResult
  package func record(_ request: ClientRequest?, failure: any Error) -> EnclaveError {
    let error =
      switch failure {
      case let error as EnclaveError: error
      case is CancellationError: EnclaveError(.authenticationCancelled, "The client hung up.", cause: .clientLeft)
      default: EnclaveError(.internalError, "A request failed: \(failure).")
      }
    try? log(UseRecord(request: request, error: error))
    return error
  }

  /// If this throws, withhold the result, so that no use goes unrecorded.
  package func recordSuccess(of request: ClientRequest) throws {
    do { try log(UseRecord(request: request, error: nil)) } catch let error as EnclaveError {
      throw error.prefixed("That was done, but the agent cannot log it, and so gives no result.")
    }
  }

  // MARK: Keys

  package func signature(forDigest digest: [UInt8], by key: EnclaveKey, for request: ClientRequest) throws
    -> P256Signature
  {
    let digest = try EnclaveKey.fitted(digest)
    try key.require(.sign)
    return try holder?.whileLoaded(key) { try $0.signature(forDigest: digest) }
      ?? withContext(for: request, using: key) { try key.blocking.signature(forDigest: digest, context: $0) }
  }

  package func sharedSecret(with peer: P256PublicKey, of key: EnclaveKey, for request: ClientRequest) throws
    -> P256SharedSecret
  {
    try key.require(.agree)
    return try holder?.whileLoaded(key) { try $0.sharedSecret(with: peer) }
      ?? withContext(for: request, using: key) { try key.blocking.sharedSecret(with: peer, context: $0) }
  }

  // MARK: Prompts

  private func withContext<Value>(
    for request: ClientRequest, using key: EnclaveKey, _ body: (AuthenticationContext) throws -> Value
  ) throws -> Value {
    try withContext(for: request, subject: key.blob.publicArea.name, body)
  }

  /// Lends `body` a context for one request. `subject` tells its key or secret from any other.
  package func withContext<Value>(
    for request: ClientRequest, subject: [UInt8], _ body: (AuthenticationContext) throws -> Value
  ) throws -> Value {
    let scope = scope(of: request, subject: subject)
    let isAtPrompt = Monitor(false)
    defer { if isAtPrompt.withLock({ $0 }) { leavePrompt(request) } }
    let hosting = AuthenticationContext.Hosting(notice: scope?.notice, knownPasscodeUnlocks: role == .sshAgent) {
      [self] in
      try isAtPrompt.withLock { isAtPrompt in
        guard !isAtPrompt else { return }
        try joinPrompt(request)
        isAtPrompt = true
        request.willPrompt()
      }
    }
    let provider = request.mayPrompt ? credentials : credentials.withoutPrompts
    let words = words(for: request, isReused: scope != nil)
    return try answers.withAnswers(in: scope) {
      try body($0.sharingAnswers(reason: words, credentials: provider, hosting))
    }
  }

  /// Nil where an answer serves this request alone.
  private func scope(of request: ClientRequest, subject: [UInt8]) -> ReusedAnswers.Scope? {
    let caller = request.caller
    if request.isForWholeConnection {
      return ReusedAnswers.Scope(
        subject: [], operation: .authenticate, socket: caller.socket, user: caller.user, time: request.batchTime,
        connection: caller.connection)
    }
    guard !request.isForwarded, [.sign, .agree, .getSecret].contains(request.operation) else { return nil }
    var scope = ReusedAnswers.Scope(
      subject: subject, operation: request.operation, socket: caller.socket, user: caller.user, time: reuse)
    guard reuse <= .zero else { return scope }
    guard request.batchTime > .zero else { return nil }
    scope.connection = caller.connection
    scope.time = request.batchTime
    // A program that needs several secrets asks once.
    if request.operation == .getSecret { scope.subject = [] }
    return scope
  }

  /// An SSH agent's own reason stands alone, unless the answer reaches further than the user would think.
  private func words(for request: ClientRequest, isReused: Bool) -> String {
    guard let reason else { return request.inWords }
    return role == .agent || isReused || request.isForwarded ? "\(request.inWords). \(reason)" : reason
  }

  private func joinPrompt(_ request: ClientRequest) throws {
    try atPrompts.withLock { counts in
      // One user may have half, so that another can still be asked.
      guard counts.values.reduce(0, +) < 2 * Self.mostAtPrompts,
        counts[request.caller.user, default: 0] < Self.mostAtPrompts
      else {
        throw EnclaveError(
          .unavailable, "Too many requests are waiting for a prompt at the agent.",
          hint: "Answer or dismiss those, and try again.")
      }
      counts[request.caller.user, default: 0] += 1
    }
  }

  private func leavePrompt(_ request: ClientRequest) { atPrompts.withLock { $0[request.caller.user, default: 1] -= 1 } }
}
