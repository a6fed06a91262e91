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
