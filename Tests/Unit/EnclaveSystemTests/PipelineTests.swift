import EnclaveCrypto
import EnclaveSystem
import EnclaveTestSupport
import Glibc
import Testing

struct PipelineTests {
  private final class Box { var value = 0 }

  private struct Outcome {
    var drained: [Int] = []
    var failure: String?
    var leftTheCallersThread = false
  }

  /// Squares 0..<count, with each stage dawdling at random. `failing` maps a stage to the number at which it throws.
  private func squares(_ count: Int, keeping end: Pipeline<Box>.End, failing: [String: Int] = [:]) -> Outcome {
    let (caller, outcome, generator) = (pthread_self(), Monitor(Outcome()), Monitor(SeededGenerator(seed: 9)))
    func enter(_ stage: String, _ number: Int, isCallers: Bool = false) throws {
      usleep(generator.withLock { UInt32.random(in: 0..<200, using: &$0) })
      if isCallers, pthread_self() != caller { outcome.withLock { $0.leftTheCallersThread = true } }
      if failing[stage] == number { throw EnclaveError(.inputOutput, stage) }
    }
    var (next, drained) = (0, 0)
    do {
      try Pipeline.run(keeping: end) {
        Box()
      } fill: { box in
        try enter("fill", next, isCallers: end == .fill)
        box.value = next
        next += 1
        return box.value < count
      } transform: { box in
        try enter("transform", box.value)
        box.value *= box.value
      } drain: { box in
        try enter("drain", drained, isCallers: end == .drain)
        drained += 1
        outcome.withLock { $0.drained.append(box.value) }
      }
    } catch {
      outcome.withLock { $0.failure = (error as? EnclaveError)?.message }
    }
    return outcome.withLock { $0 }
  }

  @Test(arguments: [0, 1, 2, 3, 200]) func batchesComeOutInOrder(count: Int) {
    for end in [Pipeline<Box>.End.fill, .drain] {
      let outcome = squares(count, keeping: end)
      #expect(outcome.drained == (0..<count).map { $0 * $0 })
      #expect(outcome.failure == nil && !outcome.leftTheCallersThread)
    }
  }

  @Test(arguments: ["fill", "transform", "drain"], [0, 1, 2, 30])
  func theEarliestFailureWinsAndAllBeforeItIsDrained(stage: String, number: Int) {
    for end in [Pipeline<Box>.End.fill, .drain] {
      let others = ["fill": number + 1, "transform": number + 1, "drain": number + 1]
      let outcome = squares(50, keeping: end, failing: others.merging([stage: number]) { $1 })
      #expect(outcome.failure == stage && outcome.drained == (0..<number).map { $0 * $0 })
    }
  }
}
