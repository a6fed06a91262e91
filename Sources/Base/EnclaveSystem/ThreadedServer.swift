import EnclaveCrypto
import Glibc

/// What a `ThreadedServer` serves. Any thread may call it.
package protocol SocketService: Sendable {
  func admits(_ peer: UnixSocket.Peer) -> Bool
  /// Blocks until the connection ends.
  func serve(_ connection: ClientConnection)
  /// For a failure that is no request's.
  func report(_ failure: any Error)
}

/// One client, whose requests are answered in order on a thread of its own.
package final class ClientConnection: SocketClient, Sendable {
  package let socket: UnixSocket
  package let peer: UnixSocket.Peer
  private let cancellation: Cancellation = Cancellation()
  private let lastAnswered: Monitor<Duration?> = Monitor(BootClock.now)

  package init(_ socket: UnixSocket) throws {
    self.socket = socket
    peer = try socket.peer()
  }

  package var user: uid_t { peer.user }

  package func stake(at now: Duration) -> (worth: Int, quietSince: Duration)? {
    lastAnswered.withLock { $0 }.map { (0, $0) }
  }

  /// Works on a request. Meanwhile the client is never dropped for room, and its hanging up cancels the work. So
  /// `work` must not wait for the client.
  package func answering<Value>(_ work: () throws -> Value) rethrows -> Value {
    lastAnswered.withLock { $0 = nil }
    defer { lastAnswered.withLock { $0 = BootClock.now } }
    return try Cancellation.$current.withValue(cancellation, operation: work)
  }

  /// Serves this one client, with no listener, and returns when it has gone.
  package func serveAlone(_ service: some SocketService) throws {
    let hasEnded = Monitor(false)
    try start(service) { hasEnded.withLock { $0 = true } }
    _ = socket.file.wait(for: 0, until: nil)
    hangUp()
    _ = hasEnded.wait(until: Deadline(after: ThreadedServer.patience)) { $0 ? true : nil }
  }

  fileprivate func start(_ service: some SocketService, then finish: @escaping @Sendable () -> Void) throws {
    try WorkerThread.detach { [self] in
      service.serve(self)
      hangUp()
      finish()
    }
  }

  /// Wakes its thread wherever that waits, and withdraws its prompt.
  fileprivate func hangUp() {
    socket.hangUp()
    cancellation.cancel()
  }
}

/// Gives each client of a socket a thread, from its creation until `stop()` or the end of the last reference to it.
package final class ThreadedServer: Sendable {
  package static let mostClients: Int = 256
  /// How long clients' threads get to withdraw their prompts.
  fileprivate static let patience: Duration = .seconds(5)

  /// Nil once it is stopped, so that the descriptors are closed then.
  private let running: Monitor<(bound: BoundSocket, mailbox: Mailbox<Never>)?> = Monitor(nil)
  private let isLooping: Monitor<Bool> = Monitor(false)

  package init(_ service: some SocketService, at bound: BoundSocket) throws {
    do {
      let mailbox = try Mailbox<Never>()
      try isLooping.withLock { [isLooping] flag in
        try WorkerThread.detach {
          AcceptLoop(service, listener: bound.listener, mailbox: mailbox).run()
          isLooping.withLock { $0 = false }
        }
        flag = true
      }
      running.withLock { $0 = (bound, mailbox) }
    } catch {
      bound.removeName()
      throw error
    }
  }

  deinit { stop() }

  /// Removes the socket, hangs up on every client, and waits for their prompts to be withdrawn.
  package func stop() {
    running.withLock { running in
      guard let (bound, mailbox) = running.take() else { return }
      bound.removeName()
      mailbox.stop()
    }
    _ = isLooping.wait(until: Deadline(after: Self.patience * 2)) { $0 ? nil : true }
  }
}

/// Admits clients, and notices when one hangs up while its thread is waiting for a person.
private struct AcceptLoop<Service: SocketService> {
  private let server: SocketServer<ClientConnection, Never>
  private let service: Service
  private let threads: Monitor<Int> = Monitor(0)

  init(_ service: Service, listener: UnixSocket, mailbox: Mailbox<Never>) {
    let most = ThreadedServer.mostClients
    server = SocketServer(
      listener: listener, mailbox: mailbox, waitingFor: .hangUp,
      limits: .init(clients: most, clientsPerUser: most, acceptsPerRound: 1))
    self.service = service
  }

  /// Serves until the mailbox is stopped.
  func run() {
    while !server.isStopped {
      do {
        for client in try server.wait() { dismiss(client) }
        if let (socket, peer) = try server.accept(), service.admits(peer) { try admit(ClientConnection(socket)) }
      } catch {
        service.report(error)
        // Such as a lack of memory or threads, which would otherwise make this loop spin.
        Deadline(after: .milliseconds(100)).sleep()
      }
    }
    for client in server.clients { dismiss(client) }
    _ = threads.wait(until: Deadline(after: ThreadedServer.patience)) { $0 == 0 ? true : nil }
  }

  private func admit(_ client: ClientConnection) throws {
    if let surplus = server.add(client, at: BootClock.now) {
      dismiss(surplus)
      guard surplus !== client else {
        return service.report(
          EnclaveError(
            .unavailable, "A client was turned away: \(ThreadedServer.mostClients) others are waiting for answers."))
      }
    }
    do {
      try client.start(service) { [threads] in threads.withLock { $0 -= 1 } }
    } catch {
      dismiss(client)
      throw error
    }
    threads.withLock { $0 += 1 }
  }

  private func dismiss(_ client: ClientConnection) {
    client.hangUp()
    server.remove(client)
  }
}
