internal import CEnclaveSystem

/// Passes batches through three stages that overlap: filled in order, transformed on any core, and drained in order.
///
/// No thread has a stage of its own. Each takes whatever is ready, so two cores stay busy however the costs are spread.
package final class Pipeline<Batch>: @unchecked Sendable {
  private struct Stages {
    /// False once there is nothing left, and then the batch is not used.
    let fill: (Batch) throws -> Bool
    let transform: (Batch) throws -> Void
    let drain: (Batch) throws -> Void
  }

  /// The end that runs the caller's own code, and so stays on the caller's thread.
  package enum End {
    case fill, drain
  }

  private enum Step {
    case fill(Int)
    case transform(Int)
    case drain(Int)
    case leave
  }

  /// Batches are numbered from 0, and each counter is the next number for its stage.
  private struct State {
    var filled: Int
    var taken: Int = 0
    var drained: Int = 0
    var isFilling: Bool = false
    var isDraining: Bool = false
    var hasEnded: Bool = false
    var isTransformed: [Bool]
    /// What went wrong first in the order of the data. Every batch before it is still drained.
    var failure: (batch: Int, error: any Error)?
    var helpers: Int = 0
  }

  /// Reading and writing are serial, so further threads would only hold memory.
  private static var threadCount: Int { min(max(Int(enclave_usable_cores()), 1), 8) }

  private let batches: [Batch]
  private let callersEnd: End
  private let state: Monitor<State>
  private var stages: Stages?

  /// Returns, or throws, only when no stage is running any more. One batch alone starts no thread.
  package static func run(
    keeping callersEnd: End, makeBatch: () throws -> Batch, fill: (Batch) throws -> Bool,
    transform: (Batch) throws -> Void, drain: (Batch) throws -> Void
  ) throws {
    let first = try makeBatch()
    guard try fill(first) else { return }
    try transform(first)
    try drain(first)
    guard try fill(first) else { return }
    let threads = threadCount
    let pipeline = Pipeline(try [first] + (1..<2 * threads + 2).map { _ in try makeBatch() }, callersEnd)
    try withoutActuallyEscaping(fill) { fill in
      try withoutActuallyEscaping(transform) { transform in
        try withoutActuallyEscaping(drain) { drain in
          try pipeline.run(Stages(fill: fill, transform: transform, drain: drain), helpers: threads - 1)
        }
      }
    }
  }

  /// The first of `batches` is filled already.
  private init(_ batches: [Batch], _ callersEnd: End) {
    self.batches = batches
    self.callersEnd = callersEnd
    state = Monitor(State(filled: 1, isTransformed: batches.map { _ in false }))
  }

  private func run(_ stages: Stages, helpers: Int) throws {
    self.stages = stages
    defer { self.stages = nil }
    for _ in 0..<helpers {
      state.withLock { state in
        // Where no thread can be had, the caller does it all.
        let started: Void? = try? WorkerThread.detach {
          self.work(isCaller: false)
          self.state.withLock { $0.helpers -= 1 }
        }
        if started != nil { state.helpers += 1 }
      }
    }
    work(isCaller: true)
    _ = state.wait(until: nil) { $0.helpers == 0 ? true : nil }
    if let failure = state.withLock({ $0.failure }) { throw failure.error }
  }

  private func work(isCaller: Bool) {
    while let stages, let step = state.wait(until: nil, take: { claim(&$0, isCaller: isCaller) }) {
      switch step {
      case .leave: return
      case .fill(let number):
        finish(number, Result { try stages.fill(batch(number)) }) { state, isFilled in
          state.isFilling = false
          if isFilled { state.filled += 1 } else { state.hasEnded = true }
        }
      case .transform(let number):
        finish(number, Result { try stages.transform(batch(number)) }) { state, _ in
          state.isTransformed[number % batches.count] = true
        }
      case .drain(let number):
        finish(number, Result { try stages.drain(batch(number)) }) { state, _ in
          state.isTransformed[number % batches.count] = false
          (state.isDraining, state.drained) = (false, number + 1)
        }
      }
    }
  }

  private func batch(_ number: Int) -> Batch { batches[number % batches.count] }

  private func finish<Value>(_ number: Int, _ result: Result<Value, any Error>, record: (inout State, Value) -> Void) {
    state.withLock { state in
      switch result {
      case .success(let value): record(&state, value)
      case .failure(let error): if number < state.failure?.batch ?? .max { state.failure = (number, error) }
      }
    }
  }

  /// The serial stages come first, since they are what the others wait for.
  private func claim(_ state: inout State, isCaller: Bool) -> Step? {
    let end = state.failure?.batch ?? (state.hasEnded ? state.filled : .max)
    guard state.drained < end else { return .leave }
    let canFill = !state.isFilling && state.filled < min(end, state.drained + batches.count)
    let canDrain = !state.isDraining && state.isTransformed[state.drained % batches.count]
    if canDrain, isCaller || callersEnd == .fill {
      state.isDraining = true
      return .drain(state.drained)
    }
    if canFill, isCaller || callersEnd == .drain {
      state.isFilling = true
      return .fill(state.filled)
    }
    guard state.taken < min(end, state.filled) else { return nil }
    state.taken += 1
    return .transform(state.taken - 1)
  }
}
