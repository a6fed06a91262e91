import EnclaveCrypto
import Glibc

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
