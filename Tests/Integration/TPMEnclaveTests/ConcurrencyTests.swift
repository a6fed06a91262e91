import EnclaveTestSupport
import EnclaveTesting
import Foundation
import TPMEnclave
import Testing

@Suite(.managedTPM) struct ConcurrencyTests {
  let tpm: SoftwareTPM

  init() throws { tpm = try SoftwareTPM.current }

  @Test(arguments: [32, 150]) func tasksWithDifferentKeysEachGetTheirOwnResult(count: Int) async throws {
    let patient = try Enclave.open(tpm: tpm.tcti, home: tpm.home, timeout: .seconds(3600))
    try await withThrowingTaskGroup { group in
      for index in 0..<count {
        group.addTask {
          let (key, message) = (try await patient.createKey(), Data("message \(index)".utf8))
          #expect(key.publicKey.isValidSignature(try await key.signature(for: message), for: message))
          #expect(try await key.decrypt(key.publicKey.encrypt(message)) == message)
        }
      }
      try await group.waitForAll()
    }
    #expect(try tpm.leftovers().isEmpty)
  }

  @Test func aFrozenTPMGivesAnErrorAndIsUsableOnceItThaws() throws {
    let key = try tpm.enclave.blocking.createKey()
    let impatient = try Enclave.open(tpm: tpm.tcti, home: tpm.home, timeout: .milliseconds(300))
      .key(dataRepresentation: key.dataRepresentation)
    tpm.freeze()
    expectError(.timedOut, "did not answer") { try impatient.blocking.signature(for: payload) }
    expectError(.timedOut, "did not come free") { try impatient.blocking.signature(for: payload) }
    tpm.thaw()
    try expectWorks(key)
    #expect(try tpm.leftovers().isEmpty)
  }

  /// More tasks than the cooperative pool has threads, or than ours has: if they blocked it, nothing could cancel them.
  @Test func cancellationEndsEveryWaitForAFrozenTPM() async throws {
    let patient = try Enclave.open(tpm: tpm.tcti, home: tpm.home, timeout: .seconds(3600))
    let key = try await patient.createKey()
    tpm.freeze()
    let tasks = (0..<80).map { _ in Task { try await key.signature(for: payload) } }
    try await Task.sleep(for: .milliseconds(100))
    for task in tasks { task.cancel() }
    for task in tasks { await #expect(throws: CancellationError.self) { try await task.value } }
    tpm.thaw()
    try expectWorks(key)
    #expect(try tpm.leftovers().isEmpty)
  }

  @Test(.needsBareTPM("the daemon still takes connections when its TPM is dead"))
  func aTPMThatDiesInMidOperationGivesAnError() throws {
    let key = try tpm.enclave.blocking.createKey()
    expectError(.unavailable, "was lost") {
      try key.blocking.withSigner { signer in
        tpm.kill()
        return try signer.signature(forDigest: Data(count: 32))
      }
    }
    expectError(.unavailable, "Cannot connect") { try key.blocking.signature(for: payload) }
    try tpm.cutPower()
    try expectWorks(key)
  }

  @Test(.needsBareTPM("no tool can leak a slot"))
  func slotsThatAnotherToolLeakedAreReclaimed() throws {
    let key = try tpm.enclave.blocking.createKey()
    for _ in 0..<3 { _ = try tpm.tool("tpm2_createprimary", "-G", "ecc").succeeded() }
    try #require(tpm.leftovers().count == 3)
    try expectWorks(key)
    #expect(try tpm.leftovers().isEmpty)
  }

  @Test(.needsBareTPM("processes do not wait for each other"))
  func aSignerSeesThatSomeoneIsWaiting() throws {
    let key = try tpm.enclave.blocking.createKey()
    let waiter = try key.blocking.withSigner { signer in
      #expect(!signer.shouldYield)
      let waiter = try RunningProgram([enclaveProgram, "status"], environment: tpm.environment)
      #expect(eventually { signer.shouldYield })
      return waiter
    }
    #expect(try waiter.finish().status == 0)
  }

  @Test(arguments: ["", ":", ":path=x"]) func anEmptyTCTINameNeverReachesTheLoader(spelling: String) {
    expectError(.invalidArgument, "does not name a TPM") { try Enclave.open(tpm: spelling, home: tpm.home) }
  }
}
