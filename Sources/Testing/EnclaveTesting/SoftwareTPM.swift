import EnclaveAgent
import EnclaveSimulator
import EnclaveSystem
import EnclaveTPMDriver
import EnclaveThrowaway
import FoundationEssentials
import TPMEnclave

/// A new TPM in software, with an empty key store, for one test.
///
/// It is a swtpm process of its own, so tests that run in parallel share nothing. The process and its files are gone
/// after ``stop()``, with the last reference, or when the test process ends, even by `kill -9`.
public final class SoftwareTPM: Sendable {
  /// The provider for this TPM and its key store.
  public let enclave: Enclave

  package let simulator: ThrowawaySimulator
  private let front: (any SimulatorFront)?
  /// The latest presence service, and the key that it shares with any before it.
  private let presence: Monitor<(service: ScriptedPresence, key: SoftwareP256Key)?> = Monitor(nil)
  private let agents: Monitor<[TestAgent]> = Monitor([])

  /// Starts the TPM. From then on, `SecureEnclave` refuses to open this machine's real TPM from this process.
  ///
  /// - Parameter endorsementCertificate: Whether the TPM comes with endorsement keys and their certificates, as a
  ///   chip does. This needs the package swtpm-tools, and takes about a second.
  public init(endorsementCertificate: Bool = false) throws {
    (simulator, front, enclave) = try Self.start(endorsementCertificate: endorsementCertificate) { _ in nil }
  }

  /// All but the controls, such as `reboot()`, go through what `startFront` puts before the simulator, if anything.
  package init(endorsementCertificate: Bool, behind startFront: (ThrowawaySimulator) throws -> (any SimulatorFront)?)
    throws
  {
    (simulator, front, enclave) = try Self.start(endorsementCertificate: endorsementCertificate, behind: startFront)
  }

  private static func start(
    endorsementCertificate: Bool, behind startFront: (ThrowawaySimulator) throws -> (any SimulatorFront)?
  ) throws -> (ThrowawaySimulator, (any SimulatorFront)?, Enclave) {
    // A task-local does not reach a dispatch queue or a detached task, which would then open the machine's own TPM.
    Enclave.implicitTPM.withLock {
      $0 = { _ in
        throw EnclaveError(
          .unavailable, "This process uses a software TPM, but the calling task has none.",
          hint: "In a dispatch queue or a detached task, wrap the call in `Enclave.$current.withValue(tpm.enclave)`.")
      }
    }
    let simulator = try ThrowawaySimulator(endorsementCertificate: endorsementCertificate, logsBus: true)
    let front = try startFront(simulator)
    return (simulator, front, try simulator.enclave(at: front?.tcti ?? simulator.tcti, home: simulator.home))
  }

  deinit { stopServices() }

  /// The TPM's address, as `Enclave.open` and other TPM tools take it.
  public var tcti: String { enclave.tpm }

  /// The folder of the key store.
  public var home: String { simulator.home }

  /// The variables that point a child process at this TPM and key store. Add them to the child's environment.
  ///
  /// They serve programs built on this package, the `enclave` command, tpm2-tools and tpm2-openssl.
  public var environment: [String: String] {
    let variables = front?.environment ?? simulator.environment
    return variables.merging(["ENCLAVE_PRESENCE_SOCKET": simulator.presenceSocket]) { $1 }
  }

  /// The root that this TPM's endorsement certificates lead to, as PEM. Nil if it was started without them.
  public var endorsementRootCertificate: String? { simulator.authority?.rootCertificate }

  /// The certificate between the root and the endorsement certificates, as PEM. Nil if it was started without them.
  public var endorsementIssuerCertificate: String? { simulator.authority?.issuerCertificate }

  /// A provider for the same TPM with another, empty key store, like that of a second user or a new installation.
  public func enclaveWithNewHome() throws -> Enclave {
    try simulator.checkNotStopped()
    let home = "\(simulator.directory)/home-\(Files.randomName())"
    try Files.createDirectory(home)
    return try simulator.enclave(at: tcti, home: home)
  }

  /// Restarts the TPM as a reboot does. Keys keep working, and PCRs start afresh.
  public func reboot() throws { try restarting(simulator.reboot) }

  /// Suspends and resumes the TPM, as closing a laptop does. PCRs 0 to 15 keep their values.
  public func suspend() throws { try simulator.suspend() }

  /// Restarts the TPM with no warning, as a power cut does.
  public func cutPower() throws { try restarting(simulator.cutPower) }

  /// Clears the TPM, as the firmware's menu does. Key files stay, but no key in them will ever work again.
  public func clear() throws { try restarting { try simulator.connect { try $0.clear() } } }

  /// Extends a PCR with the SHA-256 of `data`, as a change of firmware or boot loader does.
  ///
  /// - Parameters:
  ///   - index: 0 to 16, or 23. A TPM keeps the others for the processor.
  ///   - data: What is measured.
  public func extendPCR(_ index: Int, with data: some DataProtocol) throws {
    guard (0...16).contains(index) || index == 23 else {
      throw EnclaveError(.invalidArgument, "PCR \(index) cannot be extended.", hint: "Choose one of 0 to 16, or 23.")
    }
    let digest = try HashAlgorithm.sha256.hash(data)
    try simulator.connect { try $0.extendPCR(index, digest: digest) }
  }

  /// Forgets all wrong guesses, and so ends a lockout.
  ///
  /// - Parameter password: The lockout password, if the test has set one. Without it, only ``clear()`` ends a lockout:
  ///   a TPM lets nobody else reset the count, not even its platform.
  public func resetLockout(password: SecretBytes? = nil) throws {
    try simulator.connect { tpm in
      // One wrong lockout password would bar the right one too.
      guard try password != nil || !tpm.state().hasLockoutPassword else {
        throw EnclaveError(
          .authenticationRequired, "This TPM has a lockout password.",
          hint: "Pass it to resetLockout(password:), or clear the TPM.")
      }
      try tpm.resetLockout(password: password ?? .empty)
    }
  }

  /// Puts a known private key into the TPM, for tests with fixed vectors. Its `wasGeneratedInTPM` is false.
  ///
  /// - Parameters:
  ///   - name: The name to store it under, or nil not to store it.
  ///   - scalar: 32 big-endian bytes, as in CryptoKit's `rawRepresentation`.
  ///   - usage: What the key may do.
  /// - Returns: The key.
  @discardableResult
  public func importKey(name: String? = nil, scalar: some DataProtocol, usage: KeyUsage = .all) throws -> EnclaveKey {
    try simulator.checkNotStopped()
    return try enclave.importKey(SoftwareP256Key(scalar: SecretBytes(scalar)), name: name, usage: usage)
  }

  /// Starts a presence service for this TPM's keys and child processes. It approves until it is told otherwise.
  ///
  /// A second call restarts the service with a new script. Its key and the enrolled prints stay, so keys keep working.
  @discardableResult
  public func startPresence() throws -> ScriptedPresence {
    try presence.withLock { presence in
      try simulator.checkNotStopped()
      presence?.service.stop()
      let key = try presence?.key ?? SoftwareP256Key()
      let service = try ScriptedPresence(
        socket: simulator.presenceSocket, key: key, enrolment: presence.map(\.service.enrolment) ?? 0)
      presence = (service, key)
      return service
    }
  }

  /// Starts an agent for this TPM and its key store. Naming any key, group or wallet confines its socket to those.
  ///
  /// - Parameters:
  ///   - keys: The names of keys to serve.
  ///   - groups: The keychain's groups to serve.
  ///   - wallets: The thumbprints of wallets that clients may open.
  ///   - credentials: Where the agent gets secrets. By default it has none, and asks only the presence service.
  ///   - reuse: How long one answer serves its key and operation.
  /// - Returns: The agent.
  public func startAgent(
    keys: [String] = [], groups: [String] = [], wallets: [String] = [],
    credentials: CredentialProvider = .system(showing: { _ in }), reuse: Duration = .zero
  ) throws -> TestAgent {
    try agents.withLock { agents in
      try simulator.checkNotStopped()
      let agent = try TestAgent(
        serving: enclave, at: "\(simulator.directory)/agent-\(agents.count)",
        access: SocketAccess(keys: keys, groups: groups, wallets: wallets), credentials: credentials, reuse: reuse)
      agents.append(agent)
      return agent
    }
  }

  /// Ends the TPM, its agents and its presence service, and removes their files. Whatever uses it afterwards fails with
  /// `.unavailable`.
  public func stop() {
    stopServices()
    front?.stop()
    simulator.stop()
  }

  /// On a machine, no program's memory would outlive that.
  private func restarting(_ event: () throws -> Void) throws {
    try event()
    AgentService.forgetClassKeys(of: enclave)
  }

  private func stopServices() {
    AgentService.forgetClassKeys(of: enclave)
    for agent in agents.withLock({ $0 }) { agent.stop() }
    presence.withLock { $0?.service.stop() }
  }
}

/// What clients reach in place of a simulator, such as a resource manager.
package protocol SimulatorFront: Sendable {
  var tcti: String { get }
  /// What points a child process at it.
  var environment: [String: String] { get }
  func stop()
}

extension ThrowawaySimulator {
  /// Where a scripted presence listens. Until one does, keys find no service, and never the machine's own.
  package var presenceSocket: String { directory + "/presence" }
  fileprivate func enclave(at tcti: String, home: String) throws -> Enclave {
    var enclave = try Enclave.open(tpm: tcti, home: home, presenceSocket: presenceSocket)
    enclave.privateRuntimeDirectory = runtimeDirectory
    return enclave
  }
}
