import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import EnclaveThrowaway
import Foundation
import TPMEnclave
import Testing

@Suite(.managedTPM) struct PresenceTests {
  let tpm: SoftwareTPM
  let presence: ScriptedPresence
  let user = User()
  let system = AuthenticationContext(reason: "Pay the rent", credentials: .system { _ in })

  init() throws {
    tpm = try SoftwareTPM.current
    presence = try tpm.startPresence()
    try tpm.enclave.blocking.setPasscode(context: passcode("right"))
  }

  private func key(_ flags: AccessControl.Flags, _ accessibility: AccessControl.Accessibility = .always) throws
    -> EnclaveKey
  {
    try tpm.enclave.keys.blocking.create(
      "k\(flags.rawValue)", accessControl: AccessControl(flags, accessibility: accessibility),
      context: password("open sesame"))
  }

  private func sign(_ key: EnclaveKey, _ context: AuthenticationContext?) throws {
    #expect(key.publicKey.isValidSignature(try key.blocking.signature(for: payload, context: context), for: payload))
  }

  /// As a real reboot does, and unlike hibernation, this loses the tokens too.
  private func reboot() throws {
    try tpm.reboot()
    _ = try run(["rm", "-r", tpm.simulator.runtimeDirectory]).succeeded()
  }

  @Test(arguments: [(AccessControl.Flags.biometryAny, 11), (.biometryCurrentSet, 11), (.userPresence, 12)])
  func coldOperationsAskOnceEachAndStayWithinTheirCounts(flags: AccessControl.Flags, count: Int) throws {
    let key = try key(flags)
    let sent = try tpm.recordBus { try expectWorks(key, context: system) }.commands
    onBareBus { #expect(sent.count == 2 * count) }
    #expect(presence.prompts.count == 2)
    #expect(presence.prompts.allSatisfy { $0.contains("k\(flags.rawValue)") && $0.contains("Pay the rent") })
    #expect(try tpm.leftovers().isEmpty)
  }

  @Test func coldOperationsByThePasscodeLeaveTheServiceAlone() throws {
    let key = try key(.userPresence)
    let context = AuthenticationContext(credentials: .fixed(passcode: SecretBytes("right")).or(.system()))
    let sent = try tpm.recordBus { try expectWorks(key, context: context) }.commands
    onBareBus { #expect(sent.count == 2 * 10) }
    #expect(presence.prompts.isEmpty)
  }

  @Test(arguments: [.biometryAny, .userPresence] as [AccessControl.Flags])
  func aRefusalOrACancelIsFinalAndCostsNothing(flags: AccessControl.Flags) throws {
    let key = try key(flags)
    presence.enqueue(.refuse, .cancel)
    let bus = try tpm.recordBus {
      expectError(.authenticationFailed, "not recognised") { try sign(key, user.context()) }
      expectError(.authenticationCancelled, "dismissed") { try sign(key, user.context()) }
    }
    #expect(bus.commands.isEmpty && user.requests.isEmpty)
  }

  @Test func nobodyIsPromptedWithoutAProviderThatAllowsIt() throws {
    let key = try key(.biometryAny)
    for context in [nil, passcode("right")] {
      expectError(.authenticationRequired, "takes a fingerprint") { try sign(key, context) }
    }
    #expect(presence.prompts.isEmpty)
  }

  @Test func withNoAgentOrNoServiceThePasscodeIsOffered() throws {
    let (either, finger) = (try key(.userPresence), try key(.biometryAny))
    presence.enqueue(.noAgent)
    try sign(either, user.context())
    presence.stop()
    try sign(either, user.context())
    #expect(user.requests.map(\.kind) == [.passcode, .passcode])
    expectError(.unavailable, "systemctl enable") { try sign(finger, system) }
    expectError(.unavailable, "not running") { try key(.biometryCurrentSet) }
    _ = try tpm.startPresence()
    try sign(finger, system)
  }

  @Test func changedPrintsEndOnlyTheKeysThatPinnedThem() throws {
    let (any, current) = (try key(.biometryAny), try key(.biometryCurrentSet))
    let either = try key([.biometryCurrentSet, .or, .devicePasscode])
    presence.changeEnrolledPrints()
    expectError(.policyNotMet, "have changed") { try sign(current, system) }
    #expect(presence.prompts.isEmpty)
    try sign(any, system)
    try sign(either, user.context())
    #expect(user.requests.count == 1)
    let findings = try tpm.enclave.blocking.diagnose().filter { $0.subject.hasPrefix("key ") }
    #expect(Set(findings.map(\.severity)) == [.fine, .warning, .problem])
  }

  @Test func anotherServicesKeyIsNamedAndPromptsNobody() throws {
    let (saved, other) = (try key(.biometryAny).dataRepresentation, try SoftwareTPM.managed())
    let stranger = try other.startPresence()
    let enclave = try Enclave.open(presenceSocket: other.environment["ENCLAVE_PRESENCE_SOCKET"])
    expectError(.policyNotMet, "another key") { try sign(enclave.key(dataRepresentation: saved), system) }
    #expect(stranger.prompts.isEmpty)
  }

  @Test(arguments: [false, true]) func afterARebootAFingerAloneOpensNothing(tokensSurvive: Bool) throws {
    let key = try key(.biometryAny)
    if tokensSurvive { try tpm.reboot() } else { try reboot() }
    expectError(.authenticationRequired, "After a restart") { try sign(key, system) }
    try sign(key, user.context())
    try sign(key, system)
    #expect(user.requests.count == 1)
  }

  @Test(arguments: [.always, .afterFirstUnlock, .whenUnlocked] as [AccessControl.Accessibility])
  func afterARebootUserPresenceTakesThePasscodeOnceAndSaysWhy(accessibility: AccessControl.Accessibility) throws {
    let key = try key(.userPresence, accessibility)
    try reboot()
    try sign(key, user.context())
    #expect(user.requests.map { $0.message.contains("After a restart") } == [true])
    #expect(presence.prompts.isEmpty)
    try sign(key, user.context())
    #expect(user.requests.count == 1 && presence.prompts.count == 1)
  }

  @Test func andWantsBothAndOrTakesEither() throws {
    let both = try key([.devicePasscode, .and, .biometryAny, .applicationPassword])
    expectError(.authenticationRequired, "passcode") { try sign(both, system) }
    presence.enqueue(.refuse)
    expectError(.authenticationFailed, "not recognised") { try sign(both, user.context()) }
    expectError(.authenticationFailed, "passcode is wrong") { try sign(both, user.context(passcode: "wrong")) }
    let before = (user.requests.count, presence.prompts.count)
    try expectWorks(both, context: user.context())
    #expect((user.requests.count, presence.prompts.count) == (before.0 + 4, before.1 + 2))

    let either = try key([.devicePasscode, .or, .biometryAny])
    try expectWorks(either, context: system)
    try expectWorks(either, context: passcode("right"))
    #expect(presence.prompts.count == before.1 + 4)
  }

  @Test func aReuseTimeAsksOnceForOneKeyUntilItIsInvalidated() throws {
    let (key, other) = (try key(.biometryAny), try key(.userPresence))
    let context = AuthenticationContext(credentials: .system { _ in }, reuseDuration: .seconds(3600))
    for result in race(4, { _ in for _ in 0..<25 { try sign(key, context) } }) { try result.get() }
    #expect(presence.prompts.map { $0.contains("5 minutes") } == [true])
    try sign(other, context)
    #expect(presence.prompts.count == 2)
    context.invalidate()
    try sign(key, context)
    #expect(presence.prompts.count == 3)
  }

  @Test func anApprovalThatLapsesBeforeItsUseIsAskedForAgain() throws {
    let key = try key(.biometryAny)
    try tpm.reboot()
    let restarted = Monitor<ScriptedPresence?>(nil)
    // With its token stale, the key asks for the passcode between the approval and its use.
    let provider = CredentialProvider.closure { _ in
      presence.stop()
      try restarted.withLock { $0 = try tpm.startPresence() }
      return SecretBytes("right")
    }
    try sign(key, AuthenticationContext(credentials: provider))
    #expect(presence.prompts.count == 1 && restarted.withLock { $0?.prompts.count } == 1)
  }

  @Test func aReuseTimeEnds() throws {
    let (key, context) = (
      try key(.biometryAny), AuthenticationContext(credentials: .system { _ in }, reuseDuration: .seconds(1))
    )
    try sign(key, context)
    Deadline(after: .milliseconds(1100)).sleep()
    try sign(key, context)
    #expect(presence.prompts.count == 2)
  }

  @Test func invalidateWithdrawsAPromptWhileTheTPMStaysFree() throws {
    let (key, plain) = (try key(.biometryAny), try key([]))
    presence.enqueue(.hold)
    for result in race(
      2,
      { index in
        guard index == 1 else { return expectError(.authenticationCancelled, "withdrawn") { try sign(key, system) } }
        try #require(presence.waitForPrompts(1))
        try expectWorks(plain)
        system.invalidate()
      })
    { try result.get() }
    #expect(presence.waitForWithdrawals(1))
  }

  @Test func theCommandAsksOnceForLinesAndForAWalletsUpdate() throws {
    let scratch = try Scratch()
    try tpm.enclave("key", "create", "k", "--require", "biometry").succeeded()
    let lines = try tpm.enclave("sign", "-k", "k", "--lines", input: Data(String(repeating: "line\n", count: 100).utf8))
    #expect(try lines.succeeded().text.split(separator: "\n").count == 100 && presence.prompts.count == 1)
    #expect(try tpm.enclave("sign", "-k", "k", "--no-prompt", input: payload).status == 6)
    try tpm.enclave("wallet", "create", scratch.file("w"), "--no-recovery", input: Data([1])).succeeded()
    try tpm.enclave("wallet", "update", scratch.file("w"), input: payload).succeeded()
    #expect(try tpm.enclave("wallet", "open", scratch.file("w")).output == payload)
    #expect(presence.prompts.count == 4)
    #expect(try tpm.enclave("status").text.contains("running at"))
  }
}
