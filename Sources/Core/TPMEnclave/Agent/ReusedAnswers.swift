import EnclaveCoding
import EnclaveCrypto
import EnclaveSystem

/// The answers that an agent holds for later requests. They are wiped when their time is up, or the home is locked.
final class ReusedAnswers: Sendable {
  /// The requests that one answer covers.
  struct Scope: Hashable {
    var subject: [UInt8]
    let operation: ClientRequest.Operation
    let socket: String
    let user: UInt32
    var time: Duration
    /// Nil for every connection.
    var connection: UInt64?

    /// Tells the user what they are granting.
    var notice: String {
      let who = connection == nil ? "any program at this socket" : "this program"
      let what =
        switch operation {
        case .sign: "sign with this key"
        case .agree: "decrypt with this key"
        case .authenticate: "use all of this socket's keys and secrets"
        default: subject.isEmpty ? "read other secrets" : "read this secret"
        }
      return "Your answer also lets \(who) \(what) for \(time.inWords)."
    }
  }

  private struct Entry {
    let context: AuthenticationContext
    let mark: SecretBytes
    var requestsAtWork: Int = 0
  }

  private struct State {
    var entries: [Scope: Entry] = [:]
    var isSweeping: Bool = false
  }

  private static let sweepInterval: Duration = .seconds(1)

  private let mark: ReuseMark
  private let state: Monitor<State> = Monitor(State())

  init(in enclave: Enclave) { mark = ReuseMark(in: enclave) }

  /// Lends `body` the context that holds the scope's answers. With no scope, one that reuses nothing.
  func withAnswers<Value>(in scope: Scope?, _ body: (AuthenticationContext) throws -> Value) throws -> Value {
    guard let scope else { return try body(AuthenticationContext(credentials: .none)) }
    let context = try checkOut(scope)
    defer {
      state.withLock { state in
        guard var entry = state.entries[scope], entry.context === context else { return }
        entry.requestsAtWork -= 1
        state.entries[scope] = entry.requestsAtWork > 0 || context.sweep() ? entry : nil
      }
    }
    return try body(context)
  }

  func forget(where isEnded: (Scope) -> Bool) { remove { scope, _ in isEnded(scope) } }

  private func checkOut(_ scope: Scope) throws -> AuthenticationContext {
    try state.withLock { state in
      if !state.isSweeping {
        try WorkerThread.detach { self.sweepUntilEmpty() }
        state.isSweeping = true
      }
      let current = try mark.currentOrNew()
      if state.entries[scope]?.mark != current { state.entries.removeValue(forKey: scope)?.context.invalidate() }
      var entry =
        state.entries[scope]
        ?? Entry(context: AuthenticationContext(credentials: .none, reuseDuration: scope.time), mark: current)
      entry.requestsAtWork += 1
      state.entries[scope] = entry
      return entry.context
    }
  }

  private func sweepUntilEmpty() {
    repeat {
      Deadline(after: Self.sweepInterval).sleep()
      // The mark is read under the lock, so that it is no older than any entry's.
      remove { _, entry in entry.mark != (try? mark.current) || (!entry.context.sweep() && entry.requestsAtWork == 0) }
    } while state.withLock({ state in
      state.isSweeping = !state.entries.isEmpty
      return state.isSweeping
    })
  }

  private func remove(where isEnded: (Scope, Entry) -> Bool) {
    state.withLock { state in
      for (scope, entry) in state.entries where isEnded(scope, entry) {
        state.entries[scope] = nil
        entry.context.invalidate()
      }
    }
  }
}

/// A random value that stands for all the answers that agents reuse in one home. Any process ends them by removing it.
///
/// It is no secret, so it is a file, which a sandbox that hides the keyring can still remove.
struct ReuseMark {
  private let enclave: Enclave

  init(in enclave: Enclave) { self.enclave = enclave }

  private var store: VolatileStore {
    get throws { VolatileStore(directory: try enclave.runtimeDirectory()) }
  }

  private var name: String {
    get throws { "reuse-" + (try enclave.storeIdentifier()) }
  }

  var current: SecretBytes? {
    get throws { try store.get(name)?.value }
  }

  /// Of two agents that race here, one only has to ask again.
  fileprivate func currentOrNew() throws -> SecretBytes {
    if let current = try current { return current }
    let new = try SecretBytes.random(count: 16)
    try store.put(new, as: name, lifetime: nil)
    return new
  }

  func remove() throws { try store.remove(name) }
}

extension Enclave {
  /// Whether an agent may hold answers that a lock would end.
  package var mayReuseAnswers: Bool { (try? ReuseMark(in: self).current) != nil }
}
