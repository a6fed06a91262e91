import EnclaveCoding
import EnclaveCrypto
import EnclavePresence
import EnclaveSystem
import EnclaveTPMStructures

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
        send(.description(try server.notary.binding(for: factor, of: connection.caller)), to: connection)
      case .approve(let request): connection.enter(.waiting(request), at: now)
      case .sign(let nonce, let command): send(.signed(try sign(command, nonce: nonce, on: connection)), to: connection)
      }
    } catch {
      send(PresenceDenial(because: error).reply, to: connection)
    }
  }

  /// Any failure ends the approval.
  private func sign(_ command: KeyCommand, nonce: [UInt8], on connection: Connection) throws -> P256Signature {
    do {
      guard case .approved(var permit) = connection.phase else { throw Permit.lacking }
      connection.enter(.idle, at: now)
      let approval = try permit.spend(on: command, nonce: nonce, at: now)
      let signature = try server.notary.sign(approval, under: permit, for: connection.caller)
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
    try WorkerThread.detach { [notary = server.notary, mailbox = server.mailbox] in
      let outcome = Result {
        try Cancellation.$current.withValue(cancellation) {
          try notary.authenticate(prompt) { mailbox.post(.notice(user: user, $0)) }
        }
      }
      mailbox.post(.finished(user: user, outcome.mapError(PresenceDenial.init(because:))))
    }
    authentications[user] = Authentication(connection: connection, cancellation: cancellation)
  }
}
