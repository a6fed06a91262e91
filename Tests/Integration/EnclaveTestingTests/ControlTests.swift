import EnclaveTestSupport
import EnclaveTesting
import Foundation
import TPMEnclave
import Testing

@Suite(.softwareTPM) struct ControlTests {
  let zeros = "0x" + String(repeating: "0", count: 64)
  let payload = Data("payload".utf8)

  func signs(_ key: EnclaveKey) throws -> Bool {
    key.publicKey.isValidSignature(try key.blocking.signature(for: payload), for: payload)
  }

  @Test func extendingAPCRMatchesTheTools() throws {
    let (tpm, scratch) = (try SoftwareTPM.current, try Scratch())
    try tpm.extendPCR(7, with: payload)
    try tpm.probe.tool("tpm2_pcrevent", "8", scratch.write("event", payload))
    #expect(try tpm.probe.pcr(7) == tpm.probe.pcr(8))
    #expect(try tpm.probe.pcr(7) != zeros)
    for index in [-1, 17, 22, 24] {
      expectError(.invalidArgument, "0 to 16") { try tpm.extendPCR(index, with: payload) }
    }
  }

  @Test func aRebootResetsPCRsAndASuspendKeepsThem() throws {
    let tpm = try SoftwareTPM.current
    let key = try tpm.enclave.keys.blocking.create("k")
    try tpm.extendPCR(7, with: payload)
    let measured = try tpm.probe.pcr(7)
    func counts() throws -> [String] {
      try ["reset_count", "restart_count"].map { try tpm.probe.field($0, "tpm2_readclock") }
    }
    #expect(try counts() == ["1", "0"])

    try tpm.suspend()
    #expect(try counts() == ["1", "1"])
    #expect(try tpm.probe.pcr(7) == measured)
    #expect(try signs(key))

    try tpm.reboot()
    #expect(try counts() == ["2", "0"])
    #expect(try tpm.probe.pcr(7) == zeros)
    #expect(try signs(key))
  }

  @Test func aPowerCutCostsAGuessAndARebootDoesNot() throws {
    let tpm = try SoftwareTPM.current
    let key = try tpm.enclave.keys.blocking.create("k")
    try tpm.probe.defineGuardedIndex()
    try tpm.reboot()
    #expect(try tpm.probe.wrongGuesses() == "0x0")
    #expect(try tpm.probe.guess("right"))
    try tpm.cutPower()
    #expect(try tpm.probe.wrongGuesses() == "0x1")
    #expect(try signs(key))
  }

  @Test func aClearEndsEveryKeyDespitePasswords() throws {
    let tpm = try SoftwareTPM.current
    let key = try tpm.enclave.keys.blocking.create("k")
    let before = try tpm.probe.identity()
    for hierarchy in ["owner", "lockout"] { try tpm.probe.tool("tpm2_changeauth", "-c", hierarchy, "pw") }
    try tpm.clear()
    #expect(try tpm.probe.identity() != before)
    expectError(.wrongTPM, "clear") { try signs(key) }
    #expect(try signs(tpm.enclave.keys.blocking.create("new")))
  }

  @Test(arguments: [nil, "lockout password"])
  func resettingEndsALockout(password: String?) throws {
    let tpm = try SoftwareTPM.current
    try tpm.probe.defineGuardedIndex()
    if let password { try tpm.probe.tool("tpm2_changeauth", "-c", "lockout", password) }
    for _ in 0..<3 { #expect(try !tpm.probe.guess("wrong")) }
    #expect(try !tpm.probe.guess("right"))
    try tpm.resetLockout(password: password.map { SecretBytes($0) })
    #expect(try tpm.probe.wrongGuesses() == "0x0")
    #expect(try tpm.probe.guess("right"))
  }

  @Test func forgettingTheLockoutPasswordDoesNotSpendItsOneTry() throws {
    let tpm = try SoftwareTPM.current
    try tpm.probe.tool("tpm2_changeauth", "-c", "lockout", "pw")
    expectError(.authenticationRequired, "lockout password") { try tpm.resetLockout() }
    try tpm.resetLockout(password: SecretBytes("pw"))
  }

  /// The key pair is that of RFC 6979, A.2.5.
  @Test func anImportedKeyIsTheOneGiven() throws {
    let tpm = try SoftwareTPM.current
    let scalar = try #require([UInt8](hex: "c9afa9d845ba75166b5c215767b1d6934e50c3db36e89b127b8a622b120f6721"))
    try tpm.importKey(name: "fixed", scalar: scalar)
    let key = try tpm.enclave.keys.load("fixed")
    #expect(key.publicKey.x.hex == "60fed4ba255a9d31c961eb74c6356d68c049b8923b61fa6ce669622e60f29fb6")
    #expect(try signs(key) && !key.wasGeneratedInTPM)
    expectError(.malformedInput, "not a P-256 private key") { try tpm.importKey(scalar: Data(count: 32)) }
  }

  @Test func aSecondHomeIsEmptyAndOnTheSameTPM() throws {
    let tpm = try SoftwareTPM.current
    let key = try tpm.enclave.keys.blocking.create("k")
    let other = try tpm.enclaveWithNewHome()
    #expect(try other.keys.list().isEmpty)
    #expect(try signs(other.key(dataRepresentation: key.dataRepresentation)))
    #expect(try other.home != tpm.enclaveWithNewHome().home)
  }

  @Test func theEnvironmentLeadsAChildToThisTPM() throws {
    let tpm = try SoftwareTPM.current
    try tpm.tool("tpm2_pcrextend", "9:sha256=" + zeros.dropFirst(2)).succeeded()
    #expect(try tpm.probe.pcr(9) != zeros)
    let log = try tpm.recordBus { try tpm.tool("openssl", "rand", "-provider", "tpm2", "-hex", "8").succeeded() }
    #expect(log.commandCodes.contains(0x17B))
    #expect(try tpm.tool("sh", "-c", "echo $ENCLAVE_TPM $ENCLAVE_HOME").text == "\(tpm.tcti) \(tpm.home)\n")
  }

  @Test func theBusLogSeesBothDirections() throws {
    let tpm = try SoftwareTPM.current
    var random = Data()
    let log = try tpm.recordBus {
      random = try tpm.tool("tpm2_getrandom", "32").succeeded().output
      try tpm.extendPCR(7, with: payload)
    }
    #expect(log.commandCodes.suffix(2) == [0x17B, 0x182])
    #expect(log.responseCodes == log.commandCodes.map { _ in 0 })
    #expect(try log.contains(random) && log.contains(HashAlgorithm.sha256.hash(payload)) && !log.contains(payload))
    #expect(try tpm.recordBus {}.commands.isEmpty)
  }

  @Test func leftoversAreSeen() throws {
    let tpm = try SoftwareTPM.current
    #expect(try tpm.leftovers() == [])
    try tpm.probe.tool("tpm2_createprimary", "-G", "ecc")
    #expect(try tpm.leftovers() == [0x8000_0000])
  }

  @Test func aFrozenOrKilledTPMComesBack() throws {
    let tpm = try SoftwareTPM.current
    let key = try tpm.enclave.keys.blocking.create("k")
    tpm.freeze()
    let impatient = try Enclave.open(tpm: tpm.tcti, home: tpm.home, timeout: .milliseconds(100))
    expectError(.timedOut, "TPM") { try signs(impatient.keys.load("k")) }
    tpm.thaw()
    #expect(try signs(key))
    tpm.kill()
    expectError(.unavailable, "TPM") { try signs(key) }
    try tpm.cutPower()
    #expect(try signs(key))
  }
}
