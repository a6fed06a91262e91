import EnclaveCrypto
import Glibc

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

  /// Starts `body` there, for nobody to wait on.
  package static func start(_ body: @escaping @Sendable () -> Void) throws {
    try submit(Job(cancellation: Cancellation(), run: body))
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

/// A thread that runs calls which may never return, in order, so that their caller can stop waiting.
package final class WorkerThread: Sendable {
  private enum Job {
    case run(@Sendable () -> Void)
    case stop
  }

  private let jobs: Monitor<[Job]> = Monitor([])

  package init() throws {
    try Self.detach { [jobs] in
      while case .run(let job)? = jobs.wait(until: nil, take: { $0.isEmpty ? nil : $0.removeFirst() }) { job() }
    }
  }

  deinit { jobs.withLock { $0.append(.stop) } }

  /// Returns what `job` returns, or nil at the deadline. A job runs to its end even if nobody waits for it any more.
  /// `meanwhile` runs on this thread, once the job is under way.
  package func run<Value: Sendable>(
    until deadline: Deadline, meanwhile: (() -> Void)? = nil, _ job: @escaping @Sendable () throws -> Value
  ) throws
    -> Value?
  {
    let outcome = Monitor<Result<Value, any Error>?>(nil)
    let report: Job = .run {
      let result = Result(catching: job)
      outcome.withLock { $0 = result }
    }
    jobs.withLock { $0.append(report) }
    meanwhile?()
    return try outcome.waitUnlessCancelled(until: deadline) { $0 }?.get()
  }

  /// Starts a thread with every signal blocked, so that a peer that hangs up gives EPIPE and cannot kill the process.
  package static func detach(_ body: @escaping @Sendable () -> Void) throws {
    final class Start {
      let body: @Sendable () -> Void
      init(_ body: @escaping @Sendable () -> Void) { self.body = body }
    }
    var (all, previous) = (sigset_t(), sigset_t())
    sigfillset(&all)
    pthread_sigmask(SIG_SETMASK, &all, &previous)
    defer { pthread_sigmask(SIG_SETMASK, &previous, nil) }

    let start = Unmanaged.passRetained(Start(body))
    var thread = pthread_t()
    let failure = pthread_create(
      &thread, nil,
      { pointer in
        if let pointer { Unmanaged<Start>.fromOpaque(pointer).takeRetainedValue().body() }
        return nil
      }, start.toOpaque())
    guard failure == 0 else {
      start.release()
      throw EnclaveError.system(failure, "start a thread")
    }
    pthread_detach(thread)
  }
}

/// Carries a task's cancellation to the blocking code that works for it on another thread.
package final class Cancellation: Sendable {
  private struct State {
    var isCancelled: Bool = false
    var observers: [@Sendable () -> Void] = []
  }

  /// The cancellation of the work on this thread. Blocking calls made directly by a user have none.
  @TaskLocal package static var current: Cancellation?

  private let state: Monitor<State> = Monitor(State())

  package init() {}

  package func cancel() {
    let observers = state.withLock { state in
      state.isCancelled = true
      return state.observers
    }
    for observer in observers { observer() }
  }

  package static func check() throws {
    if current?.state.withLock({ $0.isCancelled }) == true { throw CancellationError() }
  }

  /// Runs `body`, calling `onCancel` if a cancellation arrives meanwhile. `body` must `check` for an earlier one.
  package static func observing<Result>(
    onCancel: @escaping @Sendable () -> Void, _ body: () throws -> Result
  ) rethrows -> Result {
    guard let current else { return try body() }
    current.state.withLock { $0.observers.append(onCancel) }
    defer { current.state.withLock { _ = $0.observers.popLast() } }
    return try body()
  }
}
