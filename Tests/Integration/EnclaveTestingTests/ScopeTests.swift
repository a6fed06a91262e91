import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import EnclaveThrowaway
import Foundation
import TPMEnclave
import Testing
import XCTest

struct ScopeTests {
  @Suite(.softwareTPM) struct OnASuite {
    static let seen = Monitor(Set<String>())

    let tpm: SoftwareTPM

    init() throws { tpm = try SoftwareTPM.current }

    @Test(arguments: 0..<3) func eachCaseHasItsOwn(_: Int) throws {
      #expect(Self.seen.withLock { $0.insert(tpm.tcti).inserted })
      #expect(Enclave.current?.tpm == tpm.tcti)
    }

    @Test func andSoHasEachTest() throws { #expect(Self.seen.withLock { $0.insert(tpm.tcti).inserted }) }
  }

  @Test(.softwareTPM) func theFacadeUsesTheTestsTPM() throws {
    let key = try SecureEnclave.P256.Signing.PrivateKey()
    #expect(try SoftwareTPM.current.handles("persistent") == [0x8100_0001])
    try SoftwareTPM.run { _ in
      expectError(.wrongTPM, "TPM") {
        try SecureEnclave.P256.Signing.PrivateKey(dataRepresentation: key.dataRepresentation).signature(for: Data())
      }
    }
  }

  @Test func withoutAScopeThereIsNoTPM() {
    expectError(.unavailable, ".softwareTPM") { try SoftwareTPM.current }
  }

  @Test func theClosureStopsItsTPMEvenWhenItThrows() throws {
    var escaped: SoftwareTPM?
    #expect(throws: CancellationError.self) {
      try SoftwareTPM.run {
        escaped = $0
        throw CancellationError()
      }
    }
    let tpm = try #require(escaped)
    #expect(!exists(tpm.simulator.directory))
    for use in [tpm.reboot, tpm.cutPower, tpm.clear, { _ = try tpm.enclaveWithNewHome() }] {
      expectError(.unavailable, "stopped", use)
    }
    expectError(.unavailable, "TPM") { try tpm.enclave.keys.blocking.create("k") }
    #expect(!exists(tpm.simulator.directory))
  }

  @MainActor @Test func theAsynchronousClosureStaysOnItsActor() async throws {
    var names: [String] = []
    try await SoftwareTPM.run { tpm in
      names.append(try await tpm.enclave.keys.create("k").name ?? "")
      MainActor.assertIsolated()
    }
    #expect(names == ["k"])
  }
}

final class XCTestUsersTests: XCTestCase {
  func testBlockingClosure() throws {
    try SoftwareTPM.run { tpm in
      let key = try SecureEnclave.P256.Signing.PrivateKey()
      try tpm.reboot()
      XCTAssertTrue(key.publicKey.isValidSignature(try key.signature(for: Data([1])), for: Data([1])))
    }
  }

  func testAsynchronousClosure() async throws {
    let name = try await SoftwareTPM.run { tpm in try await tpm.enclave.keys.create("k").name }
    XCTAssertEqual(name, "k")
  }
}
