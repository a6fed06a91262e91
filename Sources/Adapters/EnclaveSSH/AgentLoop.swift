import EnclaveCrypto
import EnclaveSystem
import Glibc

/// One connection, whose requests are answered in order.
final class Client: SocketClient, Sendable {
  /// OpenSSH's own limit.
  private static let maximumMessageLength: Int = 256 << 10

  let socket: UnixSocket
  private let cancellation: Cancellation = Cancellation()
  private let lastAnswered: Monitor<Duration?> = Monitor(BootClock.now)

  init(socket: UnixSocket) { self.socket = socket }

  /// No other user is admitted.
  var user: uid_t { geteuid() }

  /// A client is never dropped while its request is being worked on.
  func stake(at now: Duration) -> (worth: Int, quietSince: Duration)? { lastAnswered.withLock { $0 }.map { (0, $0) } }

  /// Blocks until the connection ends.
  func serve(with responder: Responder) {
    defer { hangUp() }
    while let header = read(4) {
      var reader = SSHReader(header.withUnsafeBytes { ArraySlice($0) })
      guard let length = reader.integer(), length <= Self.maximumMessageLength else {
        return responder.report(
          EnclaveError(.inputTooLarge, "A client announced a message over the limit of 256 KiB, and was dropped."))
      }
      guard let request = read(length) else { return }
      lastAnswered.withLock { $0 = nil }
      let reply = Cancellation.$current.withValue(cancellation) {
        request.withUnsafeBytes { responder.reply(to: $0) }
      }
      lastAnswered.withLock { $0 = BootClock.now }
      guard (try? socket.file.write(SSHWire.string(reply))) != nil else { return }
    }
  }

  /// Wakes `serve` wherever it waits, and withdraws its prompt.
  func hangUp() {
    shutdown(socket.file.rawValue, Int32(SHUT_RDWR))
    cancellation.cancel()
  }

  /// Into memory that is wiped, since a request to add a key holds that key. Nil if the connection ends first.
  private func read(_ count: Int) -> SecretBytes? {
    guard let bytes = try? socket.file.readSecret(count: count), bytes.count == count else { return nil }
    return bytes
  }
}

/// Admits clients, gives each a thread, and notices when one hangs up while its thread is waiting for a person.
struct AgentLoop {
  private static let mostClients: Int = 256

  private let server: SocketServer<Client, Never>
  private let responder: Responder
  private let threads: Monitor<Int> = Monitor(0)

  init(listener: UnixSocket, mailbox: Mailbox<Never>, responder: Responder) {
    server = SocketServer(
      listener: listener, mailbox: mailbox, waitingFor: .hangUp,
      limits: .init(clients: Self.mostClients, clientsPerUser: Self.mostClients, acceptsPerRound: 1))
    self.responder = responder
  }

  /// Serves until the mailbox is stopped.
  func run() {
    while !server.isStopped {
      do {
        for client in try server.wait() { dismiss(client) }
        if let (socket, peer) = try server.accept() { try admit(socket, from: peer) }
      } catch {
        responder.report(failure: error)
        // Such as a lack of memory or threads, which would otherwise make this loop spin.
        Deadline(after: .milliseconds(100)).sleep()
      }
    }
    for client in server.clients { dismiss(client) }
    _ = threads.wait(until: Deadline(after: .seconds(5))) { $0 == 0 ? true : nil }
  }

  private func admit(_ socket: UnixSocket, from peer: UnixSocket.Peer) throws {
    guard peer.user == geteuid() else {
      return responder.report(
        EnclaveError(
          .policyNotMet, "A client of user \(peer.user) was turned away: the agent serves its own user alone."))
    }
    let client = Client(socket: socket)
    if let surplus = server.add(client, at: BootClock.now) {
      defer { dismiss(surplus) }
      guard surplus !== client else {
        return responder.report(
          EnclaveError(.unavailable, "A client was turned away: \(Self.mostClients) others are waiting for answers."))
      }
    }
    do {
      try WorkerThread.detach { [responder, threads] in
        client.serve(with: responder)
        threads.withLock { $0 -= 1 }
      }
    } catch {
      dismiss(client)
      throw error
    }
    threads.withLock { $0 += 1 }
  }

  private func dismiss(_ client: Client) {
    client.hangUp()
    server.remove(client)
  }
}
