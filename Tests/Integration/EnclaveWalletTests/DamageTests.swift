import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import EnclaveWallet
import Foundation
import Testing

@Suite(.softwareTPM) struct DamageTests {
  /// Every bit takes some minutes, as a thousand of them reach the TPM. By default, one bit of every third byte.
  static let isExhaustive = Environment.value("ENCLAVE_EXHAUSTIVE") != nil
  static let refusals: [EnclaveError.Code?] = [.verificationFailed, .malformedInput, .newerFormat]
  let fixture: Fixture

  init() throws { fixture = try Fixture() }

  @Test func changedBitsAndTruncationsAreRefusedAndCostNoTry() throws {
    try fixture.tpm.enclave.blocking.setPasscode(context: fixture.user)
    try fixture.create(Data(count: 32), .devicePasscode)
    let whole = try fixture.scratch.read("wallet")
    for index in stride(from: 0, to: whole.count, by: Self.isExhaustive ? 1 : 3) {
      for bit in Self.isExhaustive ? Array(0..<8) : [index % 8] {
        var changed = whole
        changed[index] ^= 1 << bit
        #expect(Self.refusals.contains(try fixture.refusal(of: changed)), "bit \(bit) of byte \(index)")
      }
      #expect(Self.refusals.contains(try fixture.refusal(of: whole.prefix(index))), "the first \(index) bytes")
    }
    // A count that had risen would stay up: swtpm gives back a try only after 1,000 seconds.
    #expect(try fixture.tpm.enclave.blocking.status().triesLeft == 3)
    #expect(try fixture.wallet().blocking.open(context: fixture.user) == Data(count: 32))
  }

  @Test func reorderedRepeatedAndDroppedChunksAreRefused() throws {
    let (count, sealedLength) = (40, 65_536 + 16)
    try fixture.create(Data(count: count * 65_536))
    let whole = try fixture.scratch.read("wallet")
    let start = whole.count - count * sealedLength
    let all = Array(0..<count)
    func file(_ order: [Int]) -> Data {
      order.reduce(into: Data(whole.prefix(start))) {
        $0 += whole.dropFirst(start + $1 * sealedLength).prefix(sealedLength)
      }
    }
    try #require(file(all) == whole)
    for place in [0, 15, 31, count - 2] {
      var swapped = all
      swapped.swapAt(place, place + 1)
      let repeated = Array(all[...place] + all[place...])
      for order in [swapped, repeated, all.filter { $0 != place }, Array(all[...place]), all + [count - 1]] {
        #expect(try fixture.refusal(of: file(order)) == .verificationFailed, "\(order)")
      }
    }
  }

  @Test func aStreamStopsAtTheDamage() throws {
    try fixture.create(Data(count: 3 * 65_536))
    var changed = try fixture.scratch.read("wallet")
    changed[changed.count - 1] ^= 1
    try fixture.scratch.write("changed", changed)
    var released = 0
    expectError(.verificationFailed, "the wallet") {
      try fixture.wallet("changed").blocking.stream { released += $0.count }
    }
    #expect(released == 2 * 65_536)
  }
}
