import EnclaveCrypto
import EnclavePresence
import EnclaveSystem
import EnclaveTPMStructures
import EnclaveTestSupport
import EnclaveTesting
import FoundationEssentials
import TPMEnclave
import Testing

@Suite struct ScriptTests {
  private func connect(_ tpm: SoftwareTPM) throws -> RawClient {
    try RawClient(#require(tpm.environment["ENCLAVE_PRESENCE_SOCKET"]))
  }

  @Test(.softwareTPM) func queuedAnswersComeBeforeTheDefault() throws {
    let presence = try SoftwareTPM.current.startPresence()
    let client = try connect(.current)
    presence.defaultAnswer = .cancel
    presence.enqueue(.refuse, .approve)
    #expect(
      try (0..<4).map { _ in try client.ask(.approve(approval()))?.denial } == [.refused, nil, .cancelled, .cancelled])
    #expect(presence.prompts.count == 4)
  }

  @Test(.softwareTPM) func aRestartKeepsTheKeyAndThePrints() throws {
    let tpm = try SoftwareTPM.current
    let first = try tpm.startPresence()
    let original = try connect(tpm).binding(.biometryCurrentSet)
    first.changeEnrolledPrints()
    let changed = try connect(tpm).binding(.biometryCurrentSet)
    #expect(changed.enrolledSet != original.enrolledSet)
    try tpm.startPresence()
    first.stop()
    #expect(try connect(tpm).binding(.biometryCurrentSet) == changed)
  }

  @Test(arguments: [true, false]) func theServiceEndsWithItsTPM(isStopped: Bool) throws {
    var tpm: SoftwareTPM? = try SoftwareTPM()
    let (presence, client) = (try #require(try tpm?.startPresence()), try connect(#require(tpm)))
    try client.approve(approval())
    if isStopped { tpm?.stop() } else { tpm = nil }
    #expect(try client.reply() == .denied(.unavailable, "The presence service has stopped."))
    #expect(presence.prompts.count == 1)
    if let tpm { expectError(.unavailable, "has been stopped") { try tpm.startPresence() } }
  }

  @Test(.softwareTPM) func otherProcessesUseTheTPMWhileAPromptWaits() async throws {
    let tpm = try SoftwareTPM.current
    let presence = try tpm.startPresence()
    try await tpm.enclave.setPasscode(
      context: AuthenticationContext(credentials: .fixed(passcode: SecretBytes("1234"))))
    let key = try await tpm.enclave.keys.create("finger", accessControl: .biometryAny)
    presence.enqueue(.hold)
    let outcome = Monitor<Result<P256Signature, any Error>?>(nil)
    try WorkerThread.detach {
      let result = Result {
        try key.blocking.signature(for: [1], context: AuthenticationContext(credentials: .system()))
      }
      outcome.withLock { $0 = result }
    }
    try #require(presence.waitForPrompts(1))
    #expect(try tpm.leftovers() == [])
    try tpm.enclave("key", "create", "other").succeeded()
    try tpm.enclave("sign", "-k", "other", input: Data([1])).succeeded()
    presence.release(.approve)
    let signature = try #require(outcome.wait(until: Deadline(after: .seconds(60))) { $0 }).get()
    #expect(key.publicKey.isValidSignature(signature, for: [1]))
  }
}
