import EnclaveCrypto
import EnclaveSystem

/// Connections that are opened when needed, up to a limit, and kept.
final class ConnectionPool: Sendable {
  private struct State {
    var idle: [Connection] = []
    var lent: Int = 0
  }

  private let url: String
  private let limit: Int
  private let state: Monitor<State> = Monitor(State())

  init(url: String, limit: Int) {
    self.url = url
    self.limit = limit
  }

  /// A connection on which `body` fails is closed, which also ends its transaction.
  func lend<Value>(until deadline: Deadline, _ body: (Connection) throws -> Value) throws -> Value {
    let hasPlace: Bool? = state.wait(until: deadline) { state in
      guard state.lent < limit else { return nil }
      state.lent += 1
      return true
    }
    guard hasPlace != nil else { throw Connection.late }
    defer { state.withLock { $0.lent -= 1 } }
    func use(_ connection: Connection) throws -> Value {
      let value = try body(connection)
      state.withLock { $0.idle.append(connection) }
      return value
    }
    if let kept = state.withLock({ $0.idle.popLast() }) {
      // The server may have restarted while it lay idle. All but a commit can safely be tried again.
      do { return try use(kept) } catch let error as EnclaveError where error.code == .unavailable && !kept.isCommitting
      {}
    }
    return try use(Connection.open(url, until: deadline))
  }
}
