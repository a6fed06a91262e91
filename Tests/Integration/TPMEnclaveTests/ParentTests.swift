import EnclaveTPMStructures
import EnclaveTestSupport
import EnclaveTesting
import Foundation
import TPMEnclave
import Testing

@Suite(.managedTPM) struct ParentTests {
  static let suitable = "-a '\(SoftwareTPM.storageAttributes)|noda'"
  let tpm: SoftwareTPM

  init() throws { tpm = try SoftwareTPM.current }

  @Test func theTemplateIsFrozen() throws {
    let template = try PublicArea.storageParentTemplate().bytes.dropFirst(2)
    #expect(template.hex == "0023000b00030472000000060080004300100003001000000000")
  }

  @Test func anEmptyTPMGetsOneParent() throws {
    #expect(try tpm.enclave.blocking.status().storageParent == nil)
    for _ in 0..<2 { try expectWorks(tpm.enclave.blocking.createKey()) }
    #expect(try tpm.handles("persistent") == [0x8100_0001])
    #expect(try tpm.enclave.blocking.status().storageParent == 0x8100_0001)
    #expect(try tpm.leftovers().isEmpty)
  }

  @Test(arguments: ["-G ecc256", "-G ecc384 -g sha384", "-G rsa2048"])
  func aSuitableParentIsUsedAndCanBeDerivedAgain(kind: String) throws {
    try tpm.persistPrimary("\(kind) \(Self.suitable)")
    let key = try tpm.enclave.blocking.createKey()
    try expectWorks(key)
    #expect(try tpm.handles("persistent") == [0x8100_0001])
    try tpm.tools("tpm2_evictcontrol -Q -c 0x81000001")
    try expectWorks(key)
  }

  @Test(arguments: [
    "-G ecc", "-G ecc384 \(suitable) -p secret",
    "-G ecc:ecdsa -a 'fixedtpm|fixedparent|sensitivedataorigin|userwithauth|sign|noda'",
    "-G aes128cfb \(suitable)", "-G rsa1024 \(suitable)",
  ])
  func anUnsuitableObjectIsLeftAlone(options: String) throws {
    try tpm.persistPrimary(options)
    let before = try tpm.tools("tpm2_readpublic -c 0x81000001")
    for _ in 0..<2 {
      let key = try tpm.enclave.blocking.createKey()
      #expect(key.parentHandle == 0x8100_0002)
      try expectWorks(key)
    }
    #expect(try tpm.handles("persistent") == [0x8100_0001, 0x8100_0002])
    #expect(try tpm.tools("tpm2_readpublic -c 0x81000001") == before)
    #expect(try tpm.failedTries() == 0)
  }

  /// An authValue is no part of a Name, so this object looks exactly like our own parent.
  @Test func ourOwnTemplateWithAPasswordIsLeftAloneToo() throws {
    try tpm.persistPrimary("-G ecc \(Self.suitable) -p secret")
    let key = try tpm.enclave.blocking.createKey()
    #expect(key.parentHandle == 0x8100_0002)
    try expectWorks(key)
    try tpm.tools("tpm2_evictcontrol -Q -c 0x81000002")
    try expectWorks(key)
  }

  @Test func anOwnerPasswordIsNeededOnceAndStaysOffTheBus() throws {
    try tpm.tools("tpm2_changeauth -c owner 'the owner secret'")
    expectError(.authenticationRequired, cause: .needsOwnerPassword) { try tpm.enclave.blocking.createKey() }
    expectError(.authenticationFailed, "owner password is wrong") {
      try tpm.enclave.blocking.createKey(context: owner("a guess"))
    }
    let bus = try tpm.recordBus { _ = try tpm.enclave.blocking.createKey(context: owner("the owner secret")) }
    #expect(!bus.contains(Data("the owner secret".utf8)))
    let saltKeys = zip(bus.commandCodes, bus.commands).filter { $0.0 == Command.startSession }.map { $0.1[10..<14].hex }
    #expect(saltKeys.count == 2 && !saltKeys.contains("40000007"))
    try expectWorks(tpm.enclave.blocking.createKey())
    #expect(try tpm.leftovers().isEmpty)
  }

  @Test func anEvictedParentIsDerivedAndStoredAgain() throws {
    let key = try tpm.enclave.blocking.createKey()
    try tpm.tools("tpm2_evictcontrol -Q -c 0x81000001", "tpm2_changeauth -c owner secret")
    expectError(.authenticationRequired, "owner password") { try key.blocking.signature(for: payload) }
    #expect(try key.blocking.decrypt(key.publicKey.encrypt(payload), context: owner("secret")) == payload)
    let sent = try tpm.recordBus { _ = try key.blocking.signature(for: payload) }.commands
    onBareBus { #expect(sent.count == 3) }
    #expect(try tpm.leftovers().isEmpty)
  }

  @Test func aParentWhoseHandleWasTakenMovesAndCostsOneTryAtMost() throws {
    let key = try tpm.enclave.blocking.createKey()
    try tpm.tools("tpm2_evictcontrol -Q -c 0x81000001")
    try tpm.persistPrimary("-G ecc -p secret")
    for _ in 0..<3 { try expectWorks(tpm.enclaveWithNewHome().key(dataRepresentation: key.dataRepresentation)) }
    #expect(try tpm.handles("persistent") == [0x8100_0001, 0x8100_0002])
    #expect(try tpm.failedTries() <= 1)
  }

  @Test(arguments: [false, true]) func anotherTPMRefusesAndIsLeftUnchanged(hasKeys: Bool) throws {
    let (key, other) = (try tpm.enclave.blocking.createKey(), try SoftwareTPM.managed())
    if hasKeys { _ = try other.enclave.blocking.createKey() }
    let moved = try other.enclave.key(dataRepresentation: key.dataRepresentation)
    let bus = try other.recordBus {
      expectError(.wrongTPM, "belongs to another TPM") { try moved.blocking.signature(for: payload) }
    }
    #expect(!bus.commandCodes.contains(Command.evictControl))
    #expect(try other.leftovers().isEmpty)
    #expect(try other.failedTries() == 0)
  }

  @Test func aClearedTPMRefuses() throws {
    let key = try tpm.enclave.blocking.createKey()
    try tpm.clear()
    expectError(.wrongTPM, "has been cleared") { try key.blocking.sharedSecret(with: key.publicKey) }
  }

  @Test func manyFirstRunsEndWithOneParentAndOneKey() throws {
    let keys = try race(32) { _ in try tpm.enclave.keys.blocking.createIfMissing("shared") }.map { try $0.get() }
    #expect(try Set(keys.map(\.publicKey)) == [tpm.enclave.keys.load("shared").publicKey])
    #expect(try tpm.handles("persistent") == [0x8100_0001])
  }
}
