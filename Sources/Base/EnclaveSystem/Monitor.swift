import Glibc

/// State behind a mutex, which threads can also wait on.
package final class Monitor<State>: @unchecked Sendable {
  private let mutex: UnsafeMutablePointer<pthread_mutex_t> = .allocate(capacity: 1)
  private let changed: UnsafeMutablePointer<pthread_cond_t> = .allocate(capacity: 1)
  private var state: State

  package init(_ state: State) {
    self.state = state
    pthread_mutex_init(mutex, nil)
    var attributes = pthread_condattr_t()
    pthread_condattr_init(&attributes)
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC)
    pthread_cond_init(changed, &attributes)
    pthread_condattr_destroy(&attributes)
  }

  deinit {
    pthread_cond_destroy(changed)
    pthread_mutex_destroy(mutex)
    changed.deallocate()
    mutex.deallocate()
  }

  /// Runs `body` under the lock, and wakes every waiter to look again.
  @discardableResult
  package func withLock<Result>(_ body: (inout State) throws -> Result) rethrows -> Result {
    pthread_mutex_lock(mutex)
    defer {
      pthread_mutex_unlock(mutex)
      pthread_cond_broadcast(changed)
    }
    return try body(&state)
  }

  /// Blocks until `take` returns a value, or returns nil at the deadline.
  package func wait<Result>(until deadline: Deadline?, take: (inout State) throws -> Result?) rethrows -> Result? {
    pthread_mutex_lock(mutex)
    defer { pthread_mutex_unlock(mutex) }
    while true {
      if let result = try take(&state) { return result }
      guard let deadline else {
        pthread_cond_wait(changed, mutex)
        continue
      }
      if deadline.hasPassed { return nil }
      var time = deadline.time
      pthread_cond_timedwait(changed, mutex, &time)
    }
  }

  /// As `wait`, but throws `CancellationError` as soon as the work on this thread is cancelled.
  package func waitUnlessCancelled<Result>(until deadline: Deadline?, take: (inout State) -> Result?) throws -> Result?
  {
    let wake: @Sendable () -> Void = { self.withLock { _ in } }
    return try Cancellation.observing(onCancel: wake) {
      try wait(until: deadline) { state in
        if let result = take(&state) { return result }
        try Cancellation.check()
        return nil
      }
    }
  }
}
