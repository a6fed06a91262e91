import EnclaveCrypto
import EnclaveFuzzing
import EnclaveTestSupport
import Foundation
import Testing

/// The entries of Scripts/fuzz, with a few blind mutations in the place of libFuzzer.
@Suite struct FuzzTests {
  private static let rounds = ProcessInfo.processInfo.environment["ENCLAVE_EXHAUSTIVE"] == "1" ? 20_000 : 200

  @Test(arguments: FuzzTarget.allCases) func parsersKeepTheirProperties(target: FuzzTarget) throws {
    var generator = SeededGenerator(seed: 1)
    for entry in try target.entries() {
      // A seed that is refused would leave all that lies behind the refusal untried.
      for (number, seed) in entry.seeds.enumerated() {
        if let refusal = try entry.run(seed) { Issue.record("\(entry.name) refuses seed \(number): \(refusal)") }
      }
      for round in 0..<Self.rounds {
        let input = generator.mutant(of: entry.seeds[round % entry.seeds.count])
        #expect(throws: Never.self, "\(input.hex)") { try entry.run(input) }
      }
    }
  }

  @Test func onlyACleanRefusalIsNoFinding() throws {
    func run(throwing error: any Error) throws -> EnclaveError? {
      try FuzzEntry("", seeds: []) { _ in throw error }.run([])
    }
    #expect(try run(throwing: EnclaveError(.malformedInput, "No.")) != nil)
    #expect(throws: Finding.self) { try run(throwing: EnclaveError(.internalError, "No.")) }
    #expect(throws: Finding.self) { try run(throwing: EnclaveError(.malformedInput, "\u{1b}[2J")) }
    #expect(throws: Finding.self) { try run(throwing: CancellationError()) }
  }
}

extension SeededGenerator {
  fileprivate mutating func mutant(of seed: [UInt8]) -> [UInt8] {
    var input = seed
    for _ in 0...below(2) where !input.isEmpty {
      let start = below(input.count)
      let range = start..<min(input.count, start + 1 + below(8))
      switch below(6) {
      case 0: input[start] ^= 1 << below(8)
      case 1: input[start] = [0, 1, 0x0A, 0x7F, 0x80, 0xFF][below(6)]
      case 2: input.removeSubrange(range)
      case 3: input.insert(contentsOf: input[range], at: below(input.count))
      case 4: input.replaceSubrange(range, with: bytes(count: range.count))
      default: input.removeSubrange(start...)
      }
    }
    return input
  }

  private mutating func below(_ limit: Int) -> Int { Int.random(in: 0..<limit, using: &self) }
}
