import EnclaveTPMStructures
import EnclaveTestSupport
import EnclaveTesting
import Foundation
import TPMEnclave
import Testing

@Suite(.managedTPM) struct KeyAccessTests {
  static let classes: [AccessControl.Accessibility] = [.always, .afterFirstUnlock, .whenUnlocked, .whenPasscodeSet]
  let tpm: SoftwareTPM
  var enclave: Enclave.Blocking { tpm.enclave.blocking }

  init() throws {
    tpm = try SoftwareTPM.current
    try enclave.setPasscode(context: passcode("right"))
  }

  private func key(
    _ flags: AccessControl.Flags, _ accessibility: AccessControl.Accessibility = .always, pcrs: Set<Int> = []
  ) throws -> EnclaveKey {
    let accessControl = try AccessControl(flags, accessibility: accessibility, pcrs: pcrs)
    let made = try enclave.createKey(accessControl: accessControl, context: password("open sesame"))
    let reloaded = try tpm.enclave.key(dataRepresentation: made.dataRepresentation)
    #expect(reloaded.accessControl == accessControl)
    return reloaded
  }

  @Test(arguments: [[], .devicePasscode, .userPresence] as [AccessControl.Flags], classes)
  func everyCombinationOpensAfterARebootWithOnePromptForEachSecret(
    flags: AccessControl.Flags, accessibility: AccessControl.Accessibility
  ) throws {
    let needsPasscode = !flags.isEmpty || accessibility != .always
    for extra in [[], .applicationPassword] as [AccessControl.Flags] {
      let key = try key([flags, extra, .privateKeyUsage], accessibility, pcrs: extra.isEmpty ? [] : [7, 16])
      try tpm.reboot()
      if needsPasscode || !extra.isEmpty {
        expectError(.authenticationRequired, "pass") { try key.blocking.signature(for: payload) }
      }
      let user = User()
      let clear = try key.blocking.decrypt(key.publicKey.encrypt(payload), context: user.context())
      #expect(clear == payload)
      #expect(user.requests.count { $0.kind == .passcode } == (needsPasscode ? 1 : 0))
      #expect(user.requests.count { $0.kind == .password } == (extra.isEmpty ? 0 : 1))
      try expectWorks(key, context: user.context())
    }
    #expect(try tpm.leftovers().isEmpty)
    #expect(try tpm.failedTries() == 0)
  }

  @Test(arguments: [
    (AccessControl.Flags.applicationPassword, AccessControl.Accessibility.always, 6),
    (.privateKeyUsage, .whenUnlocked, 8), (.privateKeyUsage, .afterFirstUnlock, 8), (.devicePasscode, .always, 9),
    (.userPresence, .always, 9),
  ])
  func coldOperationsStayWithinTheirCounts(
    flags: AccessControl.Flags, accessibility: AccessControl.Accessibility, count: Int
  ) throws {
    let key = try key(flags, accessibility)
    let sent = try tpm.recordBus { try expectWorks(key, context: User().context()) }.commands
    onBareBus { #expect(sent.count == 2 * count) }
  }

  @Test func theFacadeTakesAnAccessControl() throws {
    let signer = try SecureEnclave.P256.Signing.PrivateKey(accessControl: .devicePasscode)
    expectError(.authenticationRequired, "takes the passcode") { try signer.signature(for: payload) }
    let again = try SecureEnclave.P256.Signing.PrivateKey(
      dataRepresentation: signer.dataRepresentation, authenticationContext: passcode("right"))
    #expect(signer.publicKey.isValidSignature(try again.signature(for: payload), for: payload))
  }

  @Test(
    arguments: [
      [.devicePasscode, .biometryAny, .and, .or], [.biometryAny, .biometryCurrentSet],
      [.userPresence, .devicePasscode],
      [.userPresence, .biometryAny], [.userPresence, .or],
    ] as [AccessControl.Flags])
  func whatAppleRefusesIsRefused(flags: AccessControl.Flags) {
    expectError(.invalidArgument, "Apple") { try AccessControl(flags) }
  }

  @Test func flagsHaveOneSpelling() throws {
    #expect(try AccessControl([.devicePasscode, .or, .privateKeyUsage]) == .devicePasscode)
    #expect(
      try AccessControl([.devicePasscode, .biometryAny]) == AccessControl([.devicePasscode, .and, .biometryAny]))
    #expect(try AccessControl([.devicePasscode, .or, .biometryAny]).rules.user == .passcodeOrBiometry)
    expectError(.invalidArgument, "not supported") { try AccessControl(.init(rawValue: 1 << 5)) }
    expectError(.invalidArgument, "0 to 23") { try AccessControl([], pcrs: [24]) }
  }

  @Test func aPasscodeThatWorksAfterARebootIsTheFirstUnlock() throws {
    let (guarded, background) = (try key(.devicePasscode), try key([], .afterFirstUnlock))
    try tpm.reboot()
    try expectWorks(guarded, context: passcode("right"))
    try expectWorks(background)
    #expect(try !enclave.status().isUnlocked)
  }

  @Test func aChangedPCRIsNamed() throws {
    let key = try key([], pcrs: [7, 11])
    try tpm.extendPCR(8, with: payload)
    try expectWorks(key)
    try tpm.extendPCR(11, with: payload)
    expectError(.policyNotMet, "PCRs 7, 11, and PCR 11 changed") { try key.blocking.signature(for: payload) }
  }

  @Test func aDescriptionThatDoesNotAddUpIsDamage() throws {
    let blocks = try PEMBlock.all(in: key([], .whenUnlocked).dataRepresentation)
    var body = Array(blocks[1].bytes.dropLast(32))
    let rules = try #require(body.lastRange(of: [4, 0, 4, 0, 2, 0, 0]))
    body[rules.lowerBound + 3] = KeyRules.User.passcode.rawValue
    let record = PEMBlock(label: "ENCLAVE KEY", bytes: try body + HashAlgorithm.sha256.hash(blocks[0].bytes + body))
    expectError(.malformedInput, "not the one that the TPM enforces") {
      try tpm.enclave.key(dataRepresentation: Data((blocks[0].text + record.text).utf8))
    }
  }

  @Test func aKeyWithAnEarlierPasscodeSaysSoAndUnlocksNothingForLater() throws {
    let saved = try key([], .whenUnlocked).dataRepresentation
    try enclave.lock()
    let other = try tpm.enclaveWithNewHome()
    try other.blocking.setPasscode(context: passcode("another"))
    let (key, user) = (try other.key(dataRepresentation: saved), User())
    try expectWorks(key, context: user.context())
    #expect(user.requests.map { $0.message.contains("an earlier passcode") } == [true, true])
  }

  @Test func aRemovedPasscodeIsReportedBeforeAnyoneIsAsked() throws {
    let (key, user) = (try key(.devicePasscode), User())
    try enclave.removePasscode()
    expectError(.policyNotMet, "has been removed") { try key.blocking.signature(for: payload, context: user.context()) }
    #expect(user.requests.isEmpty)
  }

  @Test func everythingWorksUnderAnOwnerPasswordWithItsParentEvicted() throws {
    let key = try key(.devicePasscode, .whenUnlocked)
    let indices = try #require(try tpm.enclave.pinnedIndices())
    try tpm.tools(
      "tpm2_nvundefine \(indices[.unlocked].handle)", "tpm2_evictcontrol -Q -c 0x81000001", "tpm2_changeauth -c o boss")
    let context = AuthenticationContext(
      credentials: .fixed(passcode: SecretBytes("right"), ownerPassword: SecretBytes("boss")))
    try expectWorks(key, context: context)
    expectError(.authenticationRequired, "owner password") { try enclave.removePasscode() }
    try enclave.removePasscode(context: context)
    try enclave.setPasscode(context: context)
    #expect(try tpm.handles("nv-index").count == 3)
    #expect(try tpm.leftovers().isEmpty)
  }
}
