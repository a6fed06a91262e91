import EnclaveCoding
import EnclaveCrypto
import EnclavePresence
import EnclaveSystem
import EnclaveTPMStructures

/// Waits on every connection at once, and keeps them within the limits. Nothing in it blocks on a client.
final class ServiceLoop {
  /// A prompt's thread, which may outlast its connection by a moment.
  struct Authentication {
    weak var connection: Connection?
    let cancellation: Cancellation
  }

  /// What a prompt's thread tells the loop. A user has one authentication at a time, so the user names it.
  enum Event: Sendable {
    case notice(user: UInt32, String)
    case finished(user: UInt32, Result<PresenceBinding, PresenceDenial>)
  }

  private static let timeToWithdraw: Duration = .seconds(5)

  let server: PresenceServer
  private let sockets: SocketServer<Connection, Event>
  var authentications: [UInt32: Authentication] = [:]
  var unansweredLog: ThrottledLog
  var junkLog: ThrottledLog
  var connections: [Connection] { sockets.clients }

  var now: Duration { server.clock() }

  init(_ server: PresenceServer) {
    self.server = server
    sockets = SocketServer(
      listener: server.listener, mailbox: server.mailbox, waitingFor: .input,
      limits: .init(
        clients: server.limits.connections, clientsPerUser: server.limits.connectionsPerUser, acceptsPerRound: 8))
    let rate = server.limits.logLinesPerMinute
    unansweredLog = ThrottledLog(about: "unanswered prompts", linesPerMinute: rate, to: server.log)
    junkLog = ThrottledLog(about: "bad requests and dropped connections", linesPerMinute: rate, to: server.log)
  }

  func run() throws {
    defer { shutDown() }
    while !sockets.isStopped {
      for connection in try sockets.wait(atMost: timeToNextDeadline) { read(from: connection) }
      readMail()
      expire()
      accept()
      if !sockets.isStopped { startPrompts() }
    }
  }

  /// Hangs up, and withdraws the connection's prompt if it has one.
  func drop(_ connection: Connection, saying denial: PresenceDenial? = nil) {
    if let denial { try? connection.socket.send(Frame.encode(denial.reply)) }
    if let request = connection.pending {
      record(denial ?? PresenceDenial(.cancelled, "The client has gone."), of: request, from: connection.caller)
    }
    if let running = authentications[connection.caller.user], running.connection === connection {
      authentications[connection.caller.user]?.connection = nil
      running.cancellation.cancel()
    }
    connection.enter(.idle, at: now)
    sockets.remove(connection)
  }

  func expel(_ connection: Connection, _ denial: PresenceDenial) {
    junkLog.write("dropped: \(connection.caller.inLog): \(denial.explanation.printable)", at: now)
    drop(connection, saying: denial)
  }

  private var timeToNextDeadline: Duration? {
    let deadlines = connections.map { $0.deadline(under: server.limits) } + [junkLog.deadline, unansweredLog.deadline]
    return deadlines.compactMap { $0 }.min().map { $0 - now }
  }

  private func accept() {
    do {
      while let (socket, peer) = try sockets.accept() { admit(socket, from: peer) }
    } catch {
      junkLog.write("paused: \(PresenceDenial(because: error).explanation.printable)", at: now)
      makeRoom()
    }
  }

  private func admit(_ socket: UnixSocket, from peer: UnixSocket.Peer) {
    do {
      let connection = Connection(socket, caller: try PresenceCaller(peer), at: now)
      if let surplus = sockets.add(connection, at: now) { expel(surplus, Self.crowded) }
    } catch {
      let denial = PresenceDenial(because: error)
      junkLog.write("turned away: \(denial.explanation.printable)", at: now)
      try? socket.send(Frame.encode(denial.reply))
    }
  }

  /// Frees descriptors when the system has fewer to give than the limits allow for.
  private func makeRoom() {
    let half = max(connections.count / 2, 1)
    while let surplus = sockets.surplus(over: half, at: now), surplus.stake(at: now)?.worth == 0 {
      expel(surplus, Self.crowded)
    }
  }

  private func readMail() {
    for event in server.mailbox.collect() {
      switch event {
      case .notice(let user, let text):
        if let connection = authentications[user]?.connection { send(.notice(text.printable), to: connection) }
      case .finished(let user, let outcome):
        if let connection = authentications.removeValue(forKey: user)?.connection { finish(connection, outcome) }
      }
    }
  }

  private func expire() {
    let now = now
    for connection in connections where connection.deadline(under: server.limits).map({ $0 <= now }) == true {
      if connection.pending == nil {
        expel(connection, PresenceDenial(.unavailable, "The presence service waited too long for a request."))
      } else {
        let time = server.limits.promptTime.inWords
        drop(connection, saying: PresenceDenial(.cancelled, "Nobody answered the prompt within \(time)."))
      }
    }
    junkLog.advance(to: now)
    unansweredLog.advance(to: now)
  }

  private func shutDown() {
    for connection in connections {
      drop(connection, saying: PresenceDenial(.unavailable, "The presence service has stopped."))
    }
    let deadline = Deadline(after: Self.timeToWithdraw)
    while !authentications.isEmpty, server.mailbox.wait(until: deadline) { readMail() }
    junkLog.flush()
    unansweredLog.flush()
  }

  static let crowded: PresenceDenial = PresenceDenial(.unavailable, "The presence service has too many connections.")
}

extension ServiceLoop {
  func read(from connection: Connection) {
    guard let bytes = try? connection.socket.receive(atMost: Frame.maximumLength) else { return drop(connection) }
    guard !bytes.isEmpty else { return }
    do {
      if let request = try connection.request(adding: bytes, at: now) { answer(request, on: connection) }
    } catch {
      let cause = PresenceDenial(because: error).explanation
      expel(connection, PresenceDenial(.malformed, "The presence service could not read a request. \(cause)"))
    }
  }

  func send(_ reply: PresenceReply, to connection: Connection) {
    do { try connection.socket.send(Frame.encode(reply)) } catch { drop(connection) }
  }

  /// Gives each user who has no prompt the one that has waited longest.
  func startPrompts() {
    for connection in connections.filter({ $0.pending != nil }).sorted(by: { $0.since < $1.since }) {
      guard case .waiting(let request) = connection.phase, authentications[connection.caller.user] == nil else {
        continue
      }
      connection.enter(.prompting(request), at: now)
      do { try start(PresencePrompt(for: request, from: connection.caller), on: connection) } catch {
        finish(connection, .failure(PresenceDenial(because: error)))
      }
    }
  }

  func finish(_ connection: Connection, _ outcome: Result<PresenceBinding, PresenceDenial>) {
    guard case .prompting(let request) = connection.phase else { return }
    switch outcome {
    case .success(let binding):
      server.log("approved: \(connection.caller.inLog): \(request.inLog)")
      connection.enter(.approved(Permit(request, binding, at: now, firstUseTime: server.limits.firstUseTime)), at: now)
      send(.approved, to: connection)
    case .failure(let denial):
      record(denial, of: request, from: connection.caller)
      connection.enter(.idle, at: now)
      send(denial.reply, to: connection)
    }
  }

  /// A failed authentication is always logged, so that no flood can hide one.
  func record(_ denial: PresenceDenial, of request: ApprovalRequest, from caller: PresenceCaller) {
    var details: String { "\(caller.inLog): \(request.inLog): \(denial.explanation.printable.cut(toBytes: 512))" }
    switch denial.denial {
    case .refused: server.log("refused: \(details)")
    case .cancelled: unansweredLog.write("cancelled: \(details)", at: now)
    default: unansweredLog.write("not approved: \(details)", at: now)
    }
  }

  private func answer(_ request: PresenceRequest, on connection: Connection) {
    do {
      switch request {
      case .describe(let factor):
        send(.description(try server.signer.binding(for: factor, of: connection.caller)), to: connection)
      case .approve(let request): connection.enter(.waiting(request), at: now)
      case .sign(let nonce, let command):
        send(.signed(try sign(on: connection) { try $0.spend(on: command, nonce: nonce, at: now) }), to: connection)
      case .signForKey(let nonce, let command, let keyName, let factor):
        let signature = try sign(on: connection) {
          try $0.approval(of: command, by: keyName, with: factor, nonce: nonce, at: now)
        }
        send(.signed(signature), to: connection)
      }
    } catch {
      send(PresenceDenial(because: error).reply, to: connection)
    }
  }

  /// Any failure ends the approval.
  private func sign(on connection: Connection, _ use: (inout Permit) throws -> Approval) throws -> P256Signature {
    do {
      guard case .approved(var permit) = connection.phase else { throw Permit.lacking }
      connection.enter(.idle, at: now)
      let approval = try use(&permit)
      let signature = try server.signer.sign(approval, under: permit, for: connection.caller)
      if now < permit.end { connection.enter(.approved(permit), at: now) }
      return signature
    } catch {
      let cause = PresenceDenial(because: error).explanation
      junkLog.write("not signed: \(connection.caller.inLog): \(cause.printable)", at: now)
      throw error
    }
  }

  private func start(_ prompt: PresencePrompt, on connection: Connection) throws {
    // Threads that are slow to end must not pile up behind the connections that they have lost.
    guard authentications.count < server.limits.connections else { throw Self.crowded }
    let (cancellation, user) = (Cancellation(), prompt.caller.user)
    try WorkerThread.detach { [signer = server.signer, mailbox = server.mailbox] in
      let outcome = Result {
        try Cancellation.$current.withValue(cancellation) {
          try signer.authenticate(prompt) { mailbox.post(.notice(user: user, $0)) }
        }
      }
      mailbox.post(.finished(user: user, outcome.mapError(PresenceDenial.init(because:))))
    }
    authentications[user] = Authentication(connection: connection, cancellation: cancellation)
  }
}
