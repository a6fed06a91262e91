import Glibc

/// What a `SocketServer` needs to know of each client.
package protocol SocketClient: AnyObject {
  var socket: UnixSocket { get }
  var user: uid_t { get }
  /// How much it would lose if it were dropped to make room, from 0 up, and since when it has been quiet. Nil if it must
  /// not be dropped.
  func stake(at now: Duration) -> (worth: Int, quietSince: Duration)?
}

/// The part of serving a Unix socket that is the same for every protocol: waiting, accepting, limits and stopping.
///
/// One thread drives it in rounds: `wait`, attend to the clients that it returns and to the mailbox, then `accept` and
/// `add` until nobody is left. Other threads reach that one through the mailbox alone.
package final class SocketServer<Client: SocketClient, Event: Sendable> {
  package struct Limits {
    let clients: Int
    let clientsPerUser: Int
    /// Few enough that a new client is heard before a flood behind it can push it out.
    let acceptsPerRound: Int

    package init(clients: Int, clientsPerUser: Int, acceptsPerRound: Int) {
      self.clients = clients
      self.clientsPerUser = clientsPerUser
      self.acceptsPerRound = acceptsPerRound
    }
  }

  /// What makes `wait` return a client.
  package enum Interest {
    /// For a service that reads on the server's thread.
    case input
    /// For a service that gives each client a thread. A client that has only finished writing has not hung up.
    case hangUp
  }

  /// Oldest first.
  package private(set) var clients: [Client] = []
  private let listener: UnixSocket
  private let mailbox: Mailbox<Event>
  private let interest: Interest
  private let limits: Limits
  private var acceptsLeft: Int = 0
  private var pauseEnd: Deadline?

  package init(listener: UnixSocket, mailbox: Mailbox<Event>, waitingFor interest: Interest, limits: Limits) {
    self.listener = listener
    self.mailbox = mailbox
    self.interest = interest
    self.limits = limits
  }

  package var isStopped: Bool { mailbox.isStopped }

  /// Waits for a client, a newcomer, mail or a stop. Returns the clients that need attention.
  package func wait(atMost timeout: Duration? = nil) throws -> [Client] {
    if pauseEnd?.hasPassed == true { pauseEnd = nil }
    // poll ignores a negative descriptor, and reports a hang-up even if no event is asked for.
    let own = [pauseEnd == nil ? listener.file.rawValue : -1, mailbox.signal.rawValue]
    let events = interest == .input ? Int16(POLLIN) : 0
    var watched = own.map { pollfd(fd: $0, events: Int16(POLLIN), revents: 0) }
    watched += clients.map { pollfd(fd: $0.socket.file.rawValue, events: events, revents: 0) }

    let shortest = [timeout, pauseEnd?.remaining].compactMap { $0 }.min()
    let milliseconds = shortest.map { Int32(clamping: Int64(max($0, .zero) / .milliseconds(1)) + 1) } ?? -1
    try systemCall("wait for clients") { poll(&watched, nfds_t(watched.count), milliseconds) }
    acceptsLeft = watched[0].revents != 0 && !isStopped ? limits.acceptsPerRound : 0
    return zip(clients, watched.dropFirst(own.count)).filter { $1.revents != 0 }.map { $0.0 }
  }

  /// The round's next newcomer, and who the kernel says it is. After a failure, nobody is accepted for a moment.
  package func accept() throws -> (socket: UnixSocket, peer: UnixSocket.Peer)? {
    guard acceptsLeft > 0 else { return nil }
    acceptsLeft -= 1
    do {
      // Learning more of the peer, or answering it, takes one more descriptor.
      let spare = try listener.file.duplicate()
      defer { spare.close() }
      return try listener.accept().map { ($0, try $0.peer()) }
    } catch {
      // The listener stays readable while descriptors are short, so trying again at once would spin.
      acceptsLeft = 0
      pauseEnd = Deadline(after: .milliseconds(100))
      throw error
    }
  }

  /// Returns the client that has to be removed to keep within the limits, which may be the new one.
  package func add(_ client: Client, at now: Duration) -> Client? {
    clients.append(client)
    return surplus(over: limits.clients, at: now)
  }

  package func remove(_ client: Client) { clients.removeAll { $0 === client } }

  /// Which client has to go so that the newest fits among `total`.
  ///
  /// A user over their share pays for it alone. When the server is full, whoever holds the most does. Of theirs, the one
  /// that is worth least goes, and of those the one that has been quiet longest.
  package func surplus(over total: Int, at now: Duration) -> Client? {
    guard let newest = clients.last else { return nil }
    let held = clients.reduce(into: [uid_t: Int]()) { $0[$1.user, default: 0] += 1 }
    let isOverShare = held[newest.user, default: 0] > limits.clientsPerUser
    guard isOverShare || clients.count > total else { return nil }
    let candidates = clients.dropLast().compactMap { client -> (client: Client, rank: (Int, Int, Duration))? in
      guard let stake = client.stake(at: now), !isOverShare || client.user == newest.user else { return nil }
      return (client, (-held[client.user, default: 0], stake.worth, stake.quietSince))
    }
    return candidates.min { $0.rank < $1.rank }?.client ?? newest
  }
}

/// How other threads reach a server's thread, and stop it.
package final class Mailbox<Event: Sendable>: Sendable {
  private struct State {
    var events: [Event] = []
    var isStopped: Bool = false
    var isSignalled: Bool = false
  }

  /// Readable while there is news. It holds one byte at most, so posting never blocks.
  let signal: FileDescriptor
  private let signalWriter: FileDescriptor
  private let state: Monitor<State> = Monitor(State())

  package init() throws { (signal, signalWriter) = try FileDescriptor.pipe() }

  deinit {
    signal.close()
    signalWriter.close()
  }

  var isStopped: Bool { state.withLock { $0.isStopped } }

  package func post(_ event: Event) { announce { $0.events.append(event) } }

  /// May come before the server runs, but not from a signal handler.
  package func stop() { announce { $0.isStopped = true } }

  /// False if there was no news by the deadline.
  package func wait(until deadline: Deadline) -> Bool { signal.waitToRead(until: deadline) }

  package func collect() -> [Event] {
    state.withLock { state in
      var byte: UInt8 = 0
      if signal.isReadyToRead { _ = try? withUnsafeMutableBytes(of: &byte, signal.read) }
      state.isSignalled = false
      return exchange(&state.events, with: [])
    }
  }

  private func announce(_ change: (inout State) -> Void) {
    state.withLock { state in
      change(&state)
      if !state.isSignalled { try? signalWriter.write([UInt8(0)]) }
      state.isSignalled = true
    }
  }
}
