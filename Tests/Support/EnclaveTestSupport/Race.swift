import EnclaveSystem
import Foundation

/// Runs `body` on `count` threads at once, and gives the results in order.
package func race<Value: Sendable>(_ count: Int, _ body: @escaping @Sendable (Int) throws -> Value) -> [Result<
  Value, any Error
>] {
  let state = Monitor((arrived: 0, results: [Int: Result<Value, any Error>]()))
  for index in 0..<count {
    Thread.detachNewThread {
      state.withLock { $0.arrived += 1 }
      _ = state.wait(until: nil) { $0.arrived == count ? true : nil }
      let result = Result { try body(index) }
      state.withLock { $0.results[index] = result }
    }
  }
  let results = state.wait(until: nil) { $0.results.count == count ? $0.results : nil }
  return (0..<count).compactMap { results?[$0] }
}
