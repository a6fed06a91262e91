import EnclaveCrypto
import EnclaveSystem

/// Keeps a busy key in the TPM between requests, on a thread of its own. It lets go as soon as anyone else is waiting.
final class KeyHolder: Sendable {
  private final class Job: Sendable {
    let key: EnclaveKey
    let run: @Sendable (LoadedKey) throws -> Void
    let fail: @Sendable (any Error) -> Void

    init(
      _ key: EnclaveKey, run: @escaping @Sendable (LoadedKey) throws -> Void,
      fail: @escaping @Sendable (any Error) -> Void
    ) {
      self.key = key
      self.run = run
      self.fail = fail
    }
  }

  private struct State {
    var jobs: [Job] = []
    var isRunning: Bool = false
    var isClosed: Bool = false
  }

  /// Other makers' tools do not say that they are waiting. So without a resource manager, a key stays only briefly
  /// after its last use, and makes way now and then however busy it is.
  private static let unmanagedLinger: Duration = .milliseconds(500)
  private static let longestUnmanagedStay: Duration = .seconds(2)
  private static let managedLinger: Duration = .seconds(10)
  /// How often it looks whether the TPM is wanted.
  private static let glance: Duration = .milliseconds(5)

  private let state: Monitor<State> = Monitor(State())

  /// Nil if the key has to be used in the ordinary way, which also mends a TPM that was reset under a loaded key.
  ///
  /// A key with rules is never kept. A resource manager would swap it round each command of its policy, which costs
  /// more than loading it last.
  func whileLoaded<Value: Sendable>(_ key: EnclaveKey, _ body: @escaping @Sendable (LoadedKey) throws -> Value) throws
    -> Value?
  {
    guard key.policy == nil, !key.needsPassword else { return nil }
    do { return try use(key, body) } catch let error as EnclaveError where error.code != .timedOut { return nil }
  }

  private func use<Value: Sendable>(_ key: EnclaveKey, _ body: @escaping @Sendable (LoadedKey) throws -> Value) throws
    -> Value
  {
    let outcome = Monitor<Result<Value, any Error>?>(nil)
    let job = Job(key) { loaded in
      let value = try body(loaded)
      outcome.withLock { $0 = .success(value) }
    } fail: { error in
      outcome.withLock { $0 = .failure(error) }
    }
    try state.withLock { state in
      if !state.isRunning { try WorkerThread.detach { self.serve() } }
      state.isRunning = true
      state.jobs.append(job)
    }
    defer { state.withLock { $0.jobs.removeAll { $0 === job } } }
    // Each job is bounded by the enclave's timeout, but not the queue of them.
    guard let result = try outcome.waitUnlessCancelled(until: Deadline(after: key.enclave.timeout * 2), take: { $0 })
    else {
      throw EnclaveError(.timedOut, "The TPM did not get to this request in time.", hint: "Try again.")
    }
    return try result.get()
  }

  /// Returns once the key is out of the TPM, unless the TPM has stopped.
  func close() {
    state.withLock { $0.isClosed = true }
    _ = state.wait(until: Deadline(after: .seconds(5))) { $0.isRunning ? nil : true }
  }

  private func serve() {
    while var job = firstJobOrEnd() {
      do {
        try KeyUse(job.key, nil).run(startingWith: nil) { loaded in
          let stayEnd = loaded.isManaged ? nil : Deadline(after: Self.longestUnmanagedStay)
          try job.run(loaded)
          while stayEnd?.hasPassed != true, let next = nextJob(for: job.key, loaded) {
            job = next
            try job.run(loaded)
          }
        }
      } catch {
        job.fail(error)
      }
    }
  }

  private func firstJobOrEnd() -> Job? {
    state.withLock { state in
      state.isRunning = !state.jobs.isEmpty
      return state.isRunning ? state.jobs.removeFirst() : nil
    }
  }

  /// Nil when the key should leave the TPM.
  private func nextJob(for key: EnclaveKey, _ loaded: LoadedKey) -> Job? {
    let end = Deadline(after: loaded.isManaged ? Self.managedLinger : Self.unmanagedLinger)
    while !loaded.shouldYield, !end.hasPassed {
      let hasNews = state.wait(until: Deadline(after: Self.glance)) { $0.isClosed || !$0.jobs.isEmpty ? true : nil }
      guard hasNews == true else { continue }
      return state.withLock {
        $0.jobs.first?.key.dataRepresentation == key.dataRepresentation ? $0.jobs.removeFirst() : nil
      }
    }
    return nil
  }
}

extension EnclaveKey {
  /// Keeps the key in the TPM while `body` signs with it, so that a signature takes one TPM command and not three.
  ///
  /// The key makes way whenever another program wants the TPM. One that has an access control gains nothing.
  ///
  /// - Parameter body: Gets the key to use. Any number of tasks may share it.
  /// - Returns: What `body` returns.
  public func whileLoaded<Value>(
    isolation: isolated (any Actor)? = #isolation, _ body: (EnclaveKey) async throws -> Value
  ) async throws -> Value {
    let holder = KeyHolder()
    let outcome: Result<Value, any Error>
    do { outcome = .success(try await body(held(by: holder))) } catch { outcome = .failure(error) }
    // In a task of its own, which a cancellation does not reach.
    try await Task { try await BlockingPool.run(holder.close) }.value
    return try outcome.get()
  }

  fileprivate func held(by holder: KeyHolder) -> EnclaveKey {
    var key = self
    key.holder = holder
    return key
  }
}

extension EnclaveKey.Blocking {
  /// Keeps the key in the TPM while `body` signs with it.
  public func whileLoaded<Value>(_ body: (EnclaveKey.Blocking) throws -> Value) rethrows -> Value {
    let holder = KeyHolder()
    defer { holder.close() }
    return try body(key.held(by: holder).blocking)
  }
}
