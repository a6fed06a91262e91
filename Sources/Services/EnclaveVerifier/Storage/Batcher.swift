import EnclaveSystem
import FoundationEssentials

/// Gathers the calls that arrive while a database is busy, so that they share one round trip, and one sync.
///
/// No call waits for company: one that comes alone goes at once.
package final class Batcher<Request: Sendable, Answer: Sendable>: Sendable {
  /// Gives an answer for each request, in order. What it throws goes to them all.
  package typealias Work = @Sendable ([Request], Deadline) throws -> [Answer]

  private struct Call {
    let request: Request
    let deadline: Deadline
    let caller: CheckedContinuation<Answer, any Error>
  }

  private struct State {
    var waiting: [Call] = []
    var workers: Int = 0
  }

  private static var largestBatch: Int { 256 }

  private let width: Int
  private let timeout: Duration
  private let work: Work
  private let state: Monitor<State> = Monitor(State())

  /// `width` batches may be under way at once.
  package init(width: Int, timeout: Duration, work: @escaping Work) {
    self.width = width
    self.timeout = timeout
    self.work = work
  }

  package func submit(_ request: Request) async throws -> Answer {
    try Task.checkCancellation()
    return try await withCheckedThrowingContinuation { caller in
      do {
        try state.withLock { state in
          if state.workers < width {
            try BlockingPool.start(drain)
            state.workers += 1
          }
          state.waiting.append(Call(request: request, deadline: Deadline(after: timeout), caller: caller))
        }
      } catch {
        caller.resume(throwing: error)
      }
    }
  }

  @Sendable private func drain() {
    while let batch = nextBatch(), let oldest = batch.first {
      do {
        let answers = try work(batch.map(\.request), oldest.deadline)
        for (call, answer) in zip(batch, answers) { call.caller.resume(returning: answer) }
      } catch {
        for call in batch { call.caller.resume(throwing: error) }
      }
    }
  }

  /// Nil once this worker is no longer counted.
  private func nextBatch() -> [Call]? {
    state.withLock { state in
      guard !state.waiting.isEmpty else {
        state.workers -= 1
        return nil
      }
      let batch = Array(state.waiting.prefix(Self.largestBatch))
      state.waiting.removeFirst(batch.count)
      return batch
    }
  }
}

/// Several commits, taken in order within one transaction of the database.
package struct CommitBatch {
  private let commits: [[RegistryChange]]

  package init(_ commits: [[RegistryChange]]) { self.commits = commits }

  /// Each key that any of them rests on, and whether one would write it.
  package var keys: [String: Bool] {
    Dictionary(commits.joined().map { ($0.key, $0.isWrite) }, uniquingKeysWith: { $0 || $1 })
  }

  /// Given what those keys hold: whether each commit stands, and what the database must then remove and store.
  package func settle(over held: [String: Data]) -> (outcomes: [Bool], removed: [String], stored: [RegistryRecord]) {
    var (held, written): ([String: Data], [String: RegistryChange]) = (held, [:])
    let outcomes = commits.map { changes in
      guard changes.allSatisfy({ held[$0.key] == $0.expected }) else { return false }
      for change in changes where change.isWrite {
        held[change.key] = change.replacement?.value
        written[change.key] = change
      }
      return true
    }
    return (
      outcomes, written.values.filter { $0.replacement == nil }.map(\.key), written.values.compactMap(\.replacement)
    )
  }
}

extension RegistryChange {
  var isWrite: Bool { replacement?.value != expected }
}

extension [String: Data] {
  /// One caller's share of what was read for a batch.
  package func only(_ keys: [String]) -> [String: Data] { keys.reduce(into: [:]) { $0[$1] = self[$1] } }
}
