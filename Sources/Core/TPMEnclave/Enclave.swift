// TPMEnclave: keys that cannot leave a TPM, with the home that stores them and the rules that guard their use. Start at
// Enclave, then EnclaveKey.

import EnclaveCoding
@_exported import EnclaveCrypto
import EnclaveSimulator
import EnclaveSystem
import EnclaveTPMDriver
import FoundationEssentials

/// A TPM, and the folder in which its keys are kept.
///
/// An `Enclave` holds no connection: each operation opens its own, so one value can be shared and kept for ever.
public struct Enclave: Sendable {
  /// The enclave of this task: `SecureEnclave` uses it, and `open` takes its defaults from it before the variables.
  @TaskLocal public static var current: Enclave?
  package static let defaultTimeout: Duration = .seconds(30)
  /// Names the TPM for a task that has no `current`. A process may put its own rule in place of the usual one.
  package static let implicitTPM: Monitor<@Sendable (_ mayBeAgent: Bool) throws -> String> = Monitor({ mayBeAgent in
    if mayBeAgent, let socket = Environment.value("ENCLAVE_AGENT") { return Backend.agentPrefix + socket }
    return Environment.value("ENCLAVE_TPM") ?? TPMAddress.defaultDevice
  })

  /// The TPM: a TCTI string, `simulator`, or `agent:` and the path of an agent's socket.
  public let tpm: String
  /// The absolute path of the home folder. It is empty for an agent, whose home is its own affair.
  public let home: String
  /// Nil for the usual place, where the service must run as root.
  package let presenceSocket: String?
  package let timeout: Duration
  /// Where to keep what lasts until a reboot, in place of the machine's own places. A throwaway TPM has its own.
  package var privateRuntimeDirectory: String? =
    current?.privateRuntimeDirectory ?? Environment.value("ENCLAVE_RUNTIME_DIR")
  package let paths: Home
  let backend: Backend
  /// Whether `auto` found no TPM, and so took the simulator.
  public private(set) var didFallBack: Bool = false
  /// Where the modules with Apple's API get secrets from, since their callers name no provider.
  package var implicitCredentials: CredentialProvider = current?.implicitCredentials ?? .automatic

  /// Chooses a TPM and a home, and opens neither. It falls back to software only if it is given `auto`.
  ///
  /// Given neither a TPM nor a home, in a task that has no `current`, it opens the agent that `ENCLAVE_AGENT` names, if
  /// that is set.
  ///
  /// - Parameters:
  ///   - tpm: A TCTI string, or `simulator` for a software TPM kept in the home. `auto` is the machine's TPM, or the
  ///     simulator where the kernel shows that there is none; the home records which, and a later mismatch throws
  ///     `wrongTPM`. The default is `ENCLAVE_TPM`, else `device:/dev/tpmrm0`.
  ///   - home: The default is `ENCLAVE_HOME`, else `$XDG_DATA_HOME/enclave`, else `~/.local/share/enclave`.
  ///   - presenceSocket: The presence service's socket, which is then trusted whoever runs it. The default is
  ///     `ENCLAVE_PRESENCE_SOCKET`, else `/run/enclave/presence.sock`.
  ///   - timeout: How long to wait for the TPM to come free, and for each of its answers.
  public static func open(
    tpm: String? = nil, home: String? = nil, presenceSocket: String? = nil, timeout: Duration = .seconds(30)
  ) throws -> Enclave {
    try open(tpm: tpm, home: home, presenceSocket: presenceSocket, timeout: timeout, mayBeAgent: home == nil)
  }

  /// Reaches keys and secrets through the agent that listens at the socket `agent`, with no TPM or home of one's own.
  ///
  /// Prompts appear where the agent runs. A context gives them its reason and up to 5 minutes of reuse, and one whose
  /// provider is only `fixed` turns them off; its secrets are never sent. Whatever else takes a TPM or a home, such as
  /// storing a named key, throws `invalidArgument`. `timeout` is how long to wait for each answer, apart from time at a prompt.
  public static func open(agent: String, timeout: Duration = .seconds(30)) throws -> Enclave {
    try open(tpm: Backend.agentPrefix + agent, timeout: timeout)
  }

  /// With `mayBeAgent` false, ENCLAVE_AGENT is passed over.
  package static func open(
    tpm: String?, home: String?, presenceSocket: String? = nil, timeout: Duration = defaultTimeout, mayBeAgent: Bool
  ) throws -> Enclave {
    guard timeout > .zero else {
      throw EnclaveError(.invalidArgument, "The timeout must be longer than zero.", hint: "The default is 30 seconds.")
    }
    let name = try tpm ?? current?.tpm ?? implicitTPM.withLock { $0 }(mayBeAgent)
    let choice = name == TPMChoice.automatic ? try TPMChoice.make(in: Home(home)) : nil
    let backend =
      try choice.map { $0 == .simulator ? .simulator : try Backend(TPMAddress.defaultDevice) } ?? Backend(name)
    if case .agent = backend {
      guard home == nil else { throw EnclaveError(.invalidArgument, "An agent has its own home, and takes no other.") }
      return Enclave(tpm: backend.name, home: "", presenceSocket: nil, timeout: timeout, paths: .none, backend: backend)
    }
    let paths = try Home(home, isSimulators: backend == .simulator)
    if backend != .simulator { try TPMChoice.requireNoFallBack(in: paths) }
    let socket = presenceSocket ?? current?.presenceSocket ?? Environment.value("ENCLAVE_PRESENCE_SOCKET")
    return Enclave(
      tpm: backend.name, home: paths.path, presenceSocket: try socket.map(Files.absolute), timeout: timeout,
      paths: paths, backend: backend, didFallBack: choice == .simulator || (tpm == nil && current?.didFallBack == true))
  }

  /// Whether the TPM was named as a program, whose keys are only as safe as its files.
  public var isSoftware: Bool { backend.isSoftware }

  /// The named keys in the home.
  public var keys: KeyStore { KeyStore(enclave: self) }

  /// Makes a key that is stored nowhere. Save its `dataRepresentation`, or it is gone when the value is.
  public func createKey(
    accessControl: AccessControl = .privateKeyUsage, usage: KeyUsage = .all, context: AuthenticationContext? = nil
  ) async throws -> EnclaveKey {
    try await BlockingPool.run { try blocking.createKey(accessControl: accessControl, usage: usage, context: context) }
  }

  /// Reads a key from its `dataRepresentation`. This needs no TPM, so a key of another TPM fails only when used.
  public func key(dataRepresentation: some DataProtocol) throws -> EnclaveKey {
    EnclaveKey(file: try KeyFile(dataRepresentation, describedAs: "The key's data"), name: nil, enclave: self)
  }

  /// The same operations for code that is not `async`. They block the calling thread.
  public var blocking: Blocking { Blocking(enclave: self) }

  /// The blocking forms of an enclave's operations.
  public struct Blocking: Sendable {
    let enclave: Enclave

    /// Makes a key that is stored nowhere.
    public func createKey(
      accessControl: AccessControl = .privateKeyUsage, usage: KeyUsage = .all, context: AuthenticationContext? = nil
    ) throws -> EnclaveKey {
      let file = try enclave.makeKey(named: nil, accessControl: accessControl, usage: usage, context: context)
      return EnclaveKey(file: file, name: nil, enclave: enclave)
    }
  }

  package var simulator: HomeSimulator { HomeSimulator(directory: paths.simulatorState) }

  /// Not under XDG_RUNTIME_DIR, so that a login and a cron job of one user agree on it.
  package func runtimeDirectory() throws -> String {
    guard let privateRuntimeDirectory else { return try Files.runtimeDirectory(under: nil) }
    try Files.createDirectory(privateRuntimeDirectory)
    return privateRuntimeDirectory
  }

  /// Where this user's tokens are kept.
  package var volatileStore: VolatileStore { VolatileStore(directory: privateRuntimeDirectory) }

  /// Names this home among the user's tokens.
  func storeIdentifier() throws -> String {
    try HashAlgorithm.sha256.hash(Array(Files.resolved(paths.store).utf8)).prefix(16).hex
  }

  package func withTPM<Value>(_ body: (TPM) throws -> Value) throws -> Value {
    try TPM.connect(address(), timeout: timeout, body)
  }

  /// Starts the simulator, if that is the TPM.
  package func address() throws -> TPMAddress {
    switch backend {
    case .tpm(let address): address
    case .simulator: try TPMAddress(simulator.start(timeout: timeout))
    case .agent: throw Self.notThroughAgent
    }
  }

  /// Nil unless an agent keeps the keys.
  package var agent: AgentClient? {
    guard case .agent(let socket) = backend else { return nil }
    return AgentClient(socket: socket, timeout: timeout)
  }

  /// Refuses what only the home's own programs can do.
  package func requireOwnHome() throws { if agent != nil { throw Self.notThroughAgent } }

  private static let notThroughAgent: EnclaveError = EnclaveError(
    .invalidArgument, "That takes a TPM and a home, and cannot be done through an agent.",
    hint: "Do it where the agent runs, without ENCLAVE_AGENT.")
}

/// What keeps an enclave's keys.
enum Backend: Equatable, Sendable {
  case tpm(TPMAddress)
  /// The swtpm in the home, whose address is known only once it runs.
  case simulator
  /// Another process, at this socket.
  case agent(String)

  static let agentPrefix: String = "agent:"

  init(_ name: String) throws {
    if name.utf8.starts(with: Self.agentPrefix.utf8) {
      self = .agent(try Files.absolute(String(decoding: name.utf8.dropFirst(Self.agentPrefix.count), as: UTF8.self)))
    } else {
      self = name == Backend.simulator.name ? .simulator : .tpm(try TPMAddress(name))
    }
  }

  var name: String {
    switch self {
    case .tpm(let address): address.tcti
    case .simulator: "simulator"
    case .agent(let socket): Self.agentPrefix + socket
    }
  }

  var isSoftware: Bool {
    switch self {
    case .tpm(let address): address.isSoftware
    case .simulator: true
    case .agent: false
    }
  }
}

extension Enclave {
  /// Locks are taken in one order: the TPM's, the home's, the tokens'. Nobody is prompted while any is held.
  package func whileLocked<Value>(_ path: String, _ body: () throws -> Value) throws -> Value {
    try FileLock.holding(path, timeout: timeout, body)
  }

  func withHomeLocked<Value>(_ body: () throws -> Value) throws -> Value {
    try Files.createDirectory(paths.store)
    return try whileLocked(paths.passcodeLock, body)
  }
}
