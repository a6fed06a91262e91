import EnclaveCoding
import EnclaveCrypto
import EnclavePresence
import EnclaveSystem
import Glibc

/// Waits on every connection at once, and keeps them within the limits. Nothing in it blocks on a client.
final class ServiceLoop {
  /// A prompt's thread, which may outlast its connection by a moment.
  struct Authentication {
    weak var connection: Connection?
    let cancellation: Cancellation
  }

  /// Few enough that a new client is heard before a flood behind it can push it out.
  private static let acceptsPerRound: Int = 8
  private static let pauseAfterFailure: Duration = .milliseconds(100)
  private static let timeToWithdraw: Duration = .seconds(5)

  let server: PresenceServer
  private(set) var connections: [Connection] = []
  var authentications: [UInt32: Authentication] = [:]
  var unansweredLog: ThrottledLog
  var junkLog: ThrottledLog
  private var pauseEnd: Deadline?
  private var isStopped: Bool = false

  var now: Duration { server.clock() }

  init(_ server: PresenceServer) {
    self.server = server
    let rate = server.limits.logLinesPerMinute
    unansweredLog = ThrottledLog(about: "unanswered prompts", linesPerMinute: rate, to: server.log)
    junkLog = ThrottledLog(about: "bad requests and dropped connections", linesPerMinute: rate, to: server.log)
  }

  func run() throws {
    defer { shutDown() }
    while !isStopped {
      let (isListenerReady, ready) = try wait()
      for connection in ready { read(from: connection) }
      readMail()
      expire()
      if isListenerReady { accept() }
      if !isStopped { startPrompts() }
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
    connections.removeAll { $0 === connection }
  }

  func expel(_ connection: Connection, _ denial: PresenceDenial) {
    junkLog.write("dropped: \(connection.caller.inLog): \(denial.explanation.printable)", at: now)
    drop(connection, saying: denial)
  }

  private func wait() throws -> (isListenerReady: Bool, ready: [Connection]) {
    if pauseEnd?.hasPassed == true { pauseEnd = nil }
    // poll ignores a negative descriptor.
    let own = [pauseEnd == nil ? server.listener.file.rawValue : -1, server.mailbox.bell.rawValue]
    var watched = (own + connections.map(\.socket.file.rawValue)).map {
      pollfd(fd: $0, events: Int16(POLLIN), revents: 0)
    }
    let deadlines = connections.map { $0.deadline(under: server.limits) } + [junkLog.deadline, unansweredLog.deadline]
    let waits = [deadlines.compactMap { $0 }.min().map { max($0 - now, .zero) }, pauseEnd?.remaining]
    let timeout = waits.compactMap { $0 }.min().map { Int32(clamping: Int64($0 / .milliseconds(1)) + 1) } ?? -1
    try systemCall("wait for clients") { poll(&watched, nfds_t(watched.count), timeout) }
    let ready = zip(connections, watched.dropFirst(own.count)).filter { $1.revents != 0 }.map(\.0)
    return (watched.first?.revents != 0, ready)
  }

  private func accept() {
    for _ in 0..<Self.acceptsPerRound {
      do {
        guard let socket = try acceptLeavingADescriptor() else { return }
        admit(socket)
      } catch {
        // The listener stays readable while descriptors are short, so trying again at once would spin.
        junkLog.write("paused: \(PresenceDenial(because: error).explanation.printable)", at: now)
        pauseEnd = Deadline(after: Self.pauseAfterFailure)
        return makeRoom()
      }
    }
  }

  /// Identifying the peer takes one more.
  private func acceptLeavingADescriptor() throws -> UnixSocket? {
    let spare = try server.listener.file.duplicate()
    defer { spare.close() }
    return try server.listener.accept()
  }

  private func admit(_ socket: UnixSocket) {
    do { connections.append(try Connection(socket, at: now)) } catch {
      let denial = PresenceDenial(because: error)
      junkLog.write("turned away: \(denial.explanation.printable)", at: now)
      try? socket.send(Frame.encode(denial.reply))
      return
    }
    if let surplus = connections.surplus(under: server.limits, at: now) { expel(surplus, Self.crowded) }
  }

  /// Frees descriptors when the system has fewer to give than the limits allow for.
  private func makeRoom() {
    var limits = server.limits
    limits.connections = max(connections.count / 2, 1)
    while let surplus = connections.surplus(under: limits, at: now), surplus.worth(at: now) == 0 {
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
      case .stop: isStopped = true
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
    while !authentications.isEmpty, server.mailbox.bell.waitToRead(until: deadline) { readMail() }
    junkLog.flush()
    unansweredLog.flush()
  }

  static let crowded: PresenceDenial = PresenceDenial(.unavailable, "The presence service has too many connections.")
}
