import EnclaveAgentProtocol
import EnclaveCoding
import EnclaveCrypto
import EnclaveSystem

/// Sends requests to an agent.
package struct AgentClient: Sendable {
  package struct Reply {
    package var items: [AgentMessage]
    package var result: AgentMessage
  }

  let socket: String
  let timeout: Duration

  /// For a request at which nobody is asked.
  package func exchange(_ request: AgentMessage) throws -> Reply {
    var connection: UnixSocket?
    return try exchange(request, over: &connection)
  }

  /// For a request at which the agent may ask a person. With `mayReuse`, the context's answers serve it.
  package func exchange(_ request: AgentMessage, context: AuthenticationContext?, mayReuse: Bool) throws -> Reply {
    var request = request
    let mayPrompt = context?.provider.involvesPerson ?? true
    request.put(.reason, text: context?.reason?.cut(toBytes: ClientRequest.longestReason))
    request.put(.noPrompt, mayPrompt ? nil : [])
    do {
      guard let context else { return try exchange(request) }
      return try context.withConnection(toAgent: socket) { connection in
        guard mayReuse else { return try exchange(request) }
        let seconds = min(UInt32(clamping: context.approvalReuse.components.seconds), AgentMessage.longestReuseSeconds)
        request.put(.reuseSeconds, number: seconds > 0 ? seconds : nil)
        return try exchange(request, over: &connection)
      }
    } catch let error as EnclaveError where error.code == .authenticationRequired {
      throw Self.explaining(error, mayPrompt: mayPrompt)
    }
  }

  /// Uses `connection` if there is one, and leaves in it one that can take another request.
  func exchange(_ request: AgentMessage, over connection: inout UnixSocket?) throws -> Reply {
    // An agent hangs up on an idle client when it needs room, and may have been restarted.
    let link = try connection.take().flatMap { $0.file.isReadyToRead ? nil : $0 } ?? connect()
    let outcome = try Cancellation.observing(onCancel: link.hangUp) {
      try Cancellation.check()
      guard link.send(all: request.frame, until: Deadline(after: timeout)) else { throw hungUp }
      return try receiveReply(from: link)
    }
    connection = link
    return try outcome.get()
  }

  private func connect() throws -> UnixSocket {
    let link: UnixSocket?
    do {
      link = try Deadline(after: timeout).poll { try UnixSocket.connect(to: socket) }
    } catch let error as EnclaveError {
      throw EnclaveError(
        .unavailable, "The agent cannot be reached. \(error.message)", cause: .agentIsDown,
        hint: "Start it, or unset ENCLAVE_AGENT to use the TPM itself.")
    }
    guard let link else { throw silent }
    return link
  }

  /// Throws only where the connection is of no more use.
  private func receiveReply(from link: UnixSocket) throws -> Result<Reply, EnclaveError> {
    var items: [AgentMessage] = []
    var isAtPrompt = false
    while true {
      var message = try receive(from: link, until: isAtPrompt ? nil : Deadline(after: timeout))
      switch message.kind {
      case .item: items.append(message)
      case .waiting: isAtPrompt = true
      case .done: return .success(Reply(items: items, result: message))
      case .failure: return .failure(try message.error().required())
      default: throw confused
      }
    }
  }

  private func receive(from link: UnixSocket, until deadline: Deadline?) throws -> AgentMessage {
    do {
      if let body = try AgentMessage.receiveBody(from: link, until: deadline) {
        return try AgentMessage(decoding: body)
      }
    } catch {
      // An agent answers in the version of the request, so not even a newer one is a sign of a later release.
      throw confused
    }
    try Cancellation.check()
    throw deadline?.hasPassed == true ? silent : hungUp
  }

  /// The agent's own hints speak of its context and its terminal, which a client cannot give it.
  private static func explaining(_ error: EnclaveError, mayPrompt: Bool) -> EnclaveError {
    let asking =
      mayPrompt ? "start the agent with an askpass program, or in a desktop session." : "let this request prompt."
    let isLocked = [.locked, .needsFirstUnlock].contains(error.cause)
    return error.leading(
      to: .agentCannotAsk,
      hint: isLocked ? "Unlock the home where the agent runs, or \(asking)" : "Only the agent can ask, so \(asking)")
  }

  private var silent: EnclaveError {
    EnclaveError(
      .timedOut, "The agent at \(socket.printable) did not answer within \(timeout.inWords).",
      hint: "Check that it is not stopped, or allow a longer timeout.")
  }

  private var hungUp: EnclaveError {
    EnclaveError(
      .unavailable, "The agent at \(socket.printable) hung up.",
      hint: "See its log. It serves only its own user and those that it was told to allow.")
  }

  var confused: EnclaveError {
    EnclaveError(
      .unavailable, "What listens at \(socket.printable) did not answer as the agent does.",
      hint: "Check that this is the agent's own socket, and not the one for SSH.")
  }
}
