import EnclaveKeychain
import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import EnclaveWallet
import FoundationEssentials
import TPMEnclave
import Testing

/// The Swift API as an agent's client. The command's side is in CommandTests/scenarios/agent.
@Suite(.softwareTPM)
struct AgentTests {
  private let message = Data("message".utf8)
  private let load: UInt32 = 0x157
  private let sign: UInt32 = 0x15D

  @Test func aClientUsesKeysSecretsAndWallets() async throws {
    let (tpm, scratch) = (try SoftwareTPM.current, try Scratch())
    let own = try await tpm.enclave.keys.create("k")
    let wallet = Wallet(path: scratch.file("w"), enclave: tpm.enclave)
    _ = try await wallet.create(.data(message), accessControl: .privateKeyUsage, recovery: .unrecoverable)
    let agent = try tpm.startAgent()

    let key = try agent.enclave.keys.load("k")
    #expect(own.publicKey.isValidSignature(try await key.signature(for: message), for: message))
    #expect(try await key.decrypt(own.publicKey.encrypt(message)) == message)
    #expect(try await Wallet(path: wallet.path, enclave: agent.enclave).open() == message)

    let (keychain, name) = (Keychain(enclave: agent.enclave).blocking, Keychain.Name(service: "s", account: "a"))
    expectError(.notFound, "no secret") { try keychain.update(message, for: name) }
    try keychain.add(message, for: name, accessControl: AccessControl([], accessibility: .alwaysThisDeviceOnly))
    expectError(.alreadyExists, "exists already") { try keychain.add(message, for: name) }
    #expect(try keychain.items().map(\.accessControl.accessibility) == [.alwaysThisDeviceOnly])
    #expect(try await Keychain(enclave: tpm.enclave).get(name) == message)

    agent.stop()
    expectError(.unavailable, "cannot be reached") { try agent.enclave.keys.list() }
  }

  @Test func whatTakesAHomeIsRefusedByName() throws {
    let (tpm, scratch) = (try SoftwareTPM.current, try Scratch())
    try tpm.enclave.keys.blocking.create("k")
    let client = try tpm.startAgent().enclave
    let attempts: [() throws -> Void] = [
      { try client.keys.blocking.create("new") }, { try client.keys.delete("k") }, { try client.blocking.lock() },
      { try client.blocking.unlock() }, { _ = try client.blocking.status() },
      { try Keychain(enclave: client).blocking.export(to: scratch.file("out"), password: SecretBytes("words")) },
    ]
    for attempt in attempts { expectError(.invalidArgument, "through an agent", attempt) }
    #expect(try client.keys.list().map(\.name) == ["k"])
  }

  @Test func anErrorKeepsItsCauseAndFacts() throws {
    let tpm = try SoftwareTPM.current
    try tpm.enclave.keys.blocking.create("k", accessControl: AccessControl([], pcrs: [7, 9]))
    try tpm.extendPCR(9, with: message)
    let key = try tpm.startAgent().enclave.keys.load("k")
    let error = #expect(throws: EnclaveError.self) { try key.blocking.signature(for: message) }
    #expect(error?.code == .policyNotMet && error?.cause == .pcrChanged && error?.facts.pcrs == [9])
  }

  /// A busy machine may let the key lapse now and then, but not at most requests.
  @Test func aBusyKeyStaysLoaded() throws {
    let tpm = try SoftwareTPM.current
    try tpm.enclave.keys.blocking.create("k")
    let agent = try tpm.startAgent()
    let key = try agent.enclave.keys.load("k").blocking
    let codes = try tpm.recordBus { for _ in 0..<200 { _ = try key.signature(for: message) } }.commandCodes
    #expect((200...202).contains(codes.count { $0 == sign }))
    #expect((1..<50).contains(codes.count { $0 == load }))
    agent.stop()
    #expect(try tpm.leftovers() == [])
  }

  @Test func aLoadedKeyMakesWayAndOutlastsAReboot() throws {
    let tpm = try SoftwareTPM.current
    let own = try ["a", "b"].map { try tpm.enclave.keys.blocking.create($0) }
    let client = try tpm.startAgent().enclave
    let served = try ["a", "b"].map(client.keys.load)
    let results = race(4) { [message] racer in
      let key = (own + served)[racer]
      return try (0..<25).allSatisfy { _ in
        own[racer % 2].publicKey.isValidSignature(try key.blocking.signature(for: message), for: message)
      }
    }
    #expect(try results.map { try $0.get() } == [true, true, true, true])
    try tpm.reboot()
    #expect(own[1].publicKey.isValidSignature(try served[1].blocking.signature(for: message), for: message))
  }

  @Test func oneApprovalCoversFiveSignaturesUntilALock() throws {
    let tpm = try SoftwareTPM.current
    let presence = try keyThatNeedsPresence(in: tpm)
    let key = try tpm.startAgent(reuse: .seconds(300)).enclave.keys.load("k").blocking
    for _ in 0..<5 { _ = try key.signature(for: message) }
    #expect(presence.prompts.count == 1)
    #expect(presence.prompts.allSatisfy { $0.contains("freely for 5 minutes") && $0.contains("A request from") })
    try tpm.enclave.blocking.lock()
    presence.enqueue(.refuse)
    expectError(.authenticationFailed, "not recognised") { try key.signature(for: message) }
  }

  @Test func aContextsReuseLastsUntilItIsInvalidated() throws {
    let tpm = try SoftwareTPM.current
    let presence = try keyThatNeedsPresence(in: tpm)
    let key = try tpm.startAgent().enclave.keys.load("k").blocking
    let context = AuthenticationContext(reason: "To pay", credentials: .automatic, reuseDuration: .seconds(300))
    for _ in 0..<3 { _ = try key.signature(for: message, context: context) }
    #expect(presence.prompts.map { $0.contains("To pay") } == [true])
    _ = try key.signature(for: message)
    context.invalidate()
    _ = try key.signature(for: message, context: context)
    #expect(presence.prompts.count == 3)
  }

  @Test func cancellingTheClientWithdrawsThePrompt() async throws {
    let tpm = try SoftwareTPM.current
    let presence = try keyThatNeedsPresence(in: tpm)
    presence.enqueue(.hold)
    let key = try tpm.startAgent().enclave.keys.load("k")
    let (starts, start) = AsyncStream<Void>.makeStream()
    let task = Task { [message] in
      start.finish()
      return try await key.signature(for: message)
    }
    // Other tests may keep every thread that could run the task busy for minutes.
    for await _ in starts {}
    #expect(try await BlockingPool.run { presence.waitForPrompts(1) })
    task.cancel()
    await #expect(throws: CancellationError.self) { try await task.value }
    #expect(try await BlockingPool.run { presence.waitForWithdrawals(1) })
  }

  private func keyThatNeedsPresence(in tpm: SoftwareTPM) throws -> ScriptedPresence {
    let presence = try tpm.startPresence()
    let context = AuthenticationContext(credentials: .fixed(passcode: SecretBytes("sesame")))
    try tpm.enclave.blocking.setPasscode(context: context)
    try tpm.enclave.keys.blocking.create("k", accessControl: .userPresence)
    return presence
  }
}
