/// Threads of our own for blocking work. On Linux, Dispatch's global queues are Swift's cooperative pool itself.
package enum BlockingPool {
  private struct Job {
    let cancellation: Cancellation
    let run: @Sendable () -> Void
  }

  private struct State {
    var waiting: [Job] = []
    var threads: Int = 0
    var idleThreads: Int = 0
  }

  private static let maximumThreads: Int = 64
  /// Without it, a loop of short calls would start threads faster than they end, each with a stack of its own.
  private static let lingering: Duration = .milliseconds(250)
  private static let state: Monitor<State> = Monitor(State())

  /// Runs `body` off the cooperative pool, with the calling task's cancellation as `Cancellation.current`.
  package static func run<Value: Sendable>(_ body: @escaping @Sendable () throws -> Value) async throws -> Value {
    let cancellation = Cancellation()
    return try await withTaskCancellationHandler {
      try Task.checkCancellation()
      return try await withCheckedThrowingContinuation { continuation in
        let job = Job(cancellation: cancellation) {
          Cancellation.$current.withValue(cancellation) {
            continuation.resume(
              with: Result {
                try Cancellation.check()
                return try body()
              })
          }
        }
        do { try submit(job) } catch { continuation.resume(throwing: error) }
      }
    } onCancel: {
      cancellation.cancel()
      // A job that never started only throws now, so it need not wait for a free thread.
      let unstarted = state.withLock { state in
        state.waiting.firstIndex { $0.cancellation === cancellation }.map { state.waiting.remove(at: $0) }
      }
      unstarted?.run()
    }
  }

  private static func submit(_ job: Job) throws {
    try state.withLock { state in
      if state.waiting.count >= state.idleThreads, state.threads < maximumThreads {
        try WorkerThread.detach(drain)
        state.threads += 1
      }
      state.waiting.append(job)
    }
  }

  @Sendable private static func drain() {
    while let job = nextJob() { job.run() }
  }

  /// Nil once this thread is no longer counted, and has to end.
  private static func nextJob() -> Job? {
    state.withLock { $0.idleThreads += 1 }
    func take(_ state: inout State) -> Job? {
      guard !state.waiting.isEmpty else { return nil }
      state.idleThreads -= 1
      return state.waiting.removeFirst()
    }
    return state.wait(until: Deadline(after: lingering), take: take)
      ?? state.withLock { state in
        if let job = take(&state) { return job }
        state.idleThreads -= 1
        state.threads -= 1
        return nil
      }
  }
}
