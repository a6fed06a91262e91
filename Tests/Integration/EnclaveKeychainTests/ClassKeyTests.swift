import EnclaveCrypto
import EnclaveTestSupport
import EnclaveTesting
import Foundation
import TPMEnclave
import Testing

@testable import EnclaveKeychain

@Suite(.softwareTPM) struct ClassKeyTests {
  private static let agreement: UInt32 = 0x154
  let tpm: SoftwareTPM
  let names = (0..<12).map { item("\($0)") }

  init() throws {
    tpm = try SoftwareTPM.current
    try tpm.enclave.blocking.setPasscode(context: user)
  }

  private func fill(_ rules: AccessControl) throws {
    for name in names { try tpm.keychain.add(token, for: name, accessControl: rules, context: user) }
  }

  private func agreements(_ body: () throws -> Void) throws -> Int {
    try tpm.recordBus(body).commandCodes.count { $0 == Self.agreement }
  }

  @Test(arguments: [AccessControl.Accessibility.always, .whenUnlocked])
  func manyItemsCostTheTPMWhatOneDoes(accessibility: AccessControl.Accessibility) throws {
    try fill(AccessControl([], accessibility: accessibility))
    func commands(reading names: some Sequence<Keychain.Name>) throws -> [UInt32] {
      let variables = names.map { "V\($0.account)=api/\($0.account)" }
      return try tpm.recordBus { try tpm.enclave(["secret", "exec"] + variables + ["--", "true"]).succeeded() }
        .commandCodes
    }
    let one = try commands(reading: names.prefix(1))
    #expect(try commands(reading: names) == one && one.contains(Self.agreement))

    let client = Keychain(enclave: try tpm.startAgent().enclave).blocking
    #expect(try client.get(names[0]) == token)
    let bus = try tpm.recordBus { for name in names { _ = try client.get(name) } }
    #expect(bus.commands.isEmpty)
  }

  @Test func itemsThatNeedAPersonStayOneByOne() throws {
    try fill(.devicePasscode)
    let keychain = tpm.keychain.sharing(ClassKeyCache())
    #expect(try agreements { for name in names { _ = try keychain.get(name, context: user) } } >= names.count)
    expectError(.authenticationRequired, "passcode") { try keychain.get(names[0]) }
    #expect(try tpm.sql("PRAGMA user_version") == "[(1,)]")
  }

  @Test(arguments: ["lock", "timer", "change", "remove"]) func theEndOfAnUnlockEndsTheCachedKey(end: String) throws {
    try fill(AccessControl([], accessibility: .whenUnlocked))
    let (client, scratch) = (Keychain(enclave: try tpm.startAgent().enclave).blocking, try Scratch())
    let (old, new) = (try scratch.write("old", "right"), try scratch.write("new", "other"))
    #expect(try client.get(names[0]) == token)
    switch end {
    case "lock": try tpm.enclave("lock").succeeded()
    case "timer":
      try tpm.enclave("unlock", "--for", "1s", "--passcode-file", old).succeeded()
      _ = try? client.get(names[0])
      #expect(try eventually { try !tpm.enclave.blocking.status().isUnlocked })
    case "change":
      try tpm.enclave("passcode", "change", "--passcode-file", old, "--new-passcode-file", new).succeeded()
      #expect(try agreements { _ = try client.get(names[1]) } > 0)
      return
    default: try tpm.enclave("passcode", "remove", "--yes").succeeded()
    }
    expectError(end == "remove" ? .policyNotMet : .authenticationRequired, "") { try client.get(names[1]) }
  }

  @Test func aChangedPCREndsTheAgentsReads() throws {
    try fill(AccessControl([], pcrs: [7]))
    let client = Keychain(enclave: try tpm.startAgent().enclave).blocking
    #expect(try client.get(names[0]) == token)
    try tpm.extendPCR(7, with: token)
    expectError(.policyNotMet, "PCR") { try client.get(names[0]) }
  }

  /// Whoever can write the file, but not use the TPM, must not get later values encrypted to a pair of their own.
  @Test func nothingIsWrittenToAClassKeyFromAnotherTPM() throws {
    try tpm.keychain.add(token, for: item("first"))
    let key = try #require(try tpm.keychain.items().first).key
    let thief = try SoftwareTPM()
    let forged = try ClassKey(newFor: thief.enclave.key(dataRepresentation: key.dataRepresentation), context: nil)
    try tpm.sql("UPDATE class_keys SET id = x'\(forged.identifier.hex)', record = x'\(forged.record.hex)'")
    try tpm.keychain.add(token, for: item("second"))
    #expect(try tpm.keychain.get(item("second")) == token)
    #expect(try tpm.sql("SELECT count(*) FROM items WHERE instr(sealed, x'\(forged.identifier.hex)')") == "[(0,)]")
    expectError(.malformedInput, "class key is missing") { try tpm.keychain.get(item("first")) }
  }
}
