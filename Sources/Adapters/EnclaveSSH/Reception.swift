import EnclaveCrypto
import EnclaveSystem
import Glibc

/// Admits clients, gives each a thread, and notices when one hangs up while its thread is waiting for a person.
struct Reception {
  private static let mostClients: Int = 256

  private let listener: UnixSocket
  private let responder: Responder
  private let threads: Monitor<Int> = Monitor(0)
  private var clients: [Client] = []

  init(listener: UnixSocket, responder: Responder) { (self.listener, self.responder) = (listener, responder) }

  /// Serves until `bell` can be read.
  mutating func run(until bell: FileDescriptor) {
    while true {
      // Asking for no event still reports a hang-up, but not a client that has only finished writing.
      var watched = [bell, listener.file].map { pollfd(fd: $0.rawValue, events: Int16(POLLIN), revents: 0) }
      watched += clients.map { pollfd(fd: $0.socket.file.rawValue, events: 0, revents: 0) }
      do {
        try systemCall("wait for clients") { poll(&watched, nfds_t(watched.count), -1) }
        guard watched[0].revents == 0 else { break }
        for (client, state) in zip(clients, watched.dropFirst(2)) where state.revents != 0 { dismiss(client) }
        if watched[1].revents != 0, let socket = try listener.accept() { try admit(socket) }
      } catch {
        responder.report(failure: error)
        // Such as a lack of descriptors, which would otherwise make this loop spin.
        Deadline(after: .milliseconds(100)).sleep()
      }
    }
    for client in clients { dismiss(client) }
    _ = threads.wait(until: Deadline(after: .seconds(5))) { $0 == 0 ? true : nil }
  }

  private mutating func admit(_ socket: UnixSocket) throws {
    let user = try socket.peer().user
    guard user == geteuid() else {
      return responder.report(
        EnclaveError(.policyNotMet, "A client of user \(user) was turned away: the agent serves its own user alone."))
    }
    if clients.count >= Self.mostClients {
      let idle = clients.compactMap { client in client.idleSince.map { (client: client, since: $0) } }
      guard let longest = idle.min(by: { $0.since < $1.since }) else {
        return responder.report(
          EnclaveError(.unavailable, "A client was turned away: \(Self.mostClients) others are waiting for answers."))
      }
      dismiss(longest.client)
    }
    let client = Client(socket: socket)
    try WorkerThread.detach { [responder, threads] in
      client.serve(with: responder)
      threads.withLock { $0 -= 1 }
    }
    threads.withLock { $0 += 1 }
    clients.append(client)
  }

  private mutating func dismiss(_ client: Client) {
    client.hangUp()
    clients.removeAll { $0 === client }
  }
}
