import EnclaveAgent
import EnclaveCoding
import EnclaveCommandLine
import EnclaveCrypto
import EnclaveLogind
import EnclaveSSH
import EnclaveSecretService
import EnclaveSystem
import Glibc
import TPMEnclave

enum AgentCommand {
  static let command: Command = Command(
    "agent", "Serve keys and secrets to other programs, over a socket.",
    details: """
      Clients set ENCLAVE_AGENT, and need no TPM or home. -k, --group and --wallet confine the sockets: nothing else \
      can be listed, used or written through them. Each use is one line of JSON on standard error. It asks on its own \
      terminal, through an askpass program or through the presence service, and never sends a wrong secret twice.
      After 'login enable', one that is not confined locks the home with the session.
      It runs until it gets SIGTERM, SIGINT or SIGHUP, then removes its sockets and exits 0. A socket that systemd \
      passes is used for the path that it has. A socket that nobody listens at is replaced; a live one, or any other \
      file, exits 4.
      """,
    parameters: [socket, sshSocket, secretService, standardInput, keys, groups, wallets, users, .reuse],
    rules: [.atMostOne([standardInput, socket]), .atMostOne([standardInput, sshSocket])]
      + [standardInput, keys, groups, wallets].map { .atMostOne([secretService, $0]) },
    examples: [
      .init("Serve the home, and SSH too", "enclave agent --socket agent.sock --ssh-socket ssh.sock --reuse 5m"),
      .init("Serve one key to a container", "enclave agent --socket app.sock -k release"),
    ], action: run)

  private static let socket: Parameter = .flag("--socket", value: "PATH", "Where to listen.", completion: .file)
  private static let sshSocket: Parameter = .flag(
    "--ssh-socket", value: "PATH", "Where to listen as an SSH agent.", completion: .file)
  private static let secretService: Parameter = .flag(
    "--secret-service",
    "Serve org.freedesktop.secrets on the session bus. It exits 4 if another program does, and 8 when the bus goes.")
  private static let standardInput: Parameter = .flag(
    "--stdio", "Serve the one client whose socket is standard input, and exit when it has gone.")
  private static let keys: Parameter = .flag(
    "--key", short: "-k", value: "NAME", "A key to serve.", completion: .keyNames, isRepeatable: true)
  private static let groups: Parameter = .flag(
    "--group", value: "GROUP", "A group of secrets to serve, for reading and writing.", isRepeatable: true)
  private static let wallets: Parameter = .flag(
    "--wallet", value: "THUMBPRINT", "A wallet that clients may open, from 'wallet show'.", isRepeatable: true)
  private static let users: Parameter = .flag(
    "--allow-user", value: "USER", "Another user who may connect to a confined socket, by name or number.",
    isRepeatable: true)

  private static func run(_ arguments: Arguments) throws {
    guard [socket, sshSocket, secretService, standardInput].contains(where: arguments.has) else {
      throw arguments.path.usageError(
        "'\(arguments.path.title)' needs --socket PATH, --ssh-socket PATH or --secret-service.")
    }
    let access = try access(arguments)
    let isLocked = Memory.lockSecrets()
    let broker = try Broker(
      arguments.enclave(), as: .agent, credentials: arguments.credentials(prompting: .automatic),
      reason: arguments[.reason],
      reuse: arguments.reuse()
    ) { [mayPrompt = arguments.mayPrompt] record in
      let hint = record.error.flatMap { $0.forAgent(mayPrompt: mayPrompt).commandHint }
      try FileDescriptor.standardError.write(Array((record.json(hint: hint).text + "\n").utf8))
    }
    defer { broker.close() }
    if !isLocked {
      let problem = "The system will not lock the agent's memory, so its secrets could reach swap."
      broker.record(nil, failure: EnclaveError(.unavailable, problem, hint: "Allow it 4 MiB, with LimitMEMLOCK=."))
    }
    if arguments.has(standardInput) { return try serveStandardInput(broker, access, arguments) }
    let endings = EndingSignals()
    let servers = try start(broker, access, arguments)
    defer { for server in servers { server.stop() } }
    let hasLostBus = Monitor(false)
    if arguments.has(secretService) {
      _ = try SecretService(broker) {
        hasLostBus.withLock { $0 = true }
        kill(getpid(), SIGTERM)
      }
    }
    let watcher = try access.isConfined ? nil : SessionWatcher(broker.enclave) { broker.record(nil, failure: $0) }
    arguments.advise("Listening.")
    endings.wait()
    watcher?.finish()
    if hasLostBus.withLock({ $0 }) { throw Ending(status: EnclaveError.Code.unavailable.exitStatus) }
  }

  private static func access(_ arguments: Arguments) throws -> SocketAccess {
    guard arguments.all(wallets).allSatisfy(\.isThumbprint) else {
      throw arguments.path.usageError("--wallet must be \(String.thumbprintInWords).")
    }
    let allowed = try arguments.all(users).map { user in
      guard let identifier = Account.identifier(of: user) else {
        throw arguments.path.usageError("There is no user \(user.quoted(toBytes: 64)).")
      }
      return identifier
    }
    return try SocketAccess(
      keys: arguments.all(keys), groups: arguments.all(groups), wallets: arguments.all(wallets), users: allowed)
  }

  private static func start(_ broker: Broker, _ access: SocketAccess, _ arguments: Arguments) throws -> [ThreadedServer]
  {
    let (own, ssh) = (try arguments[socket].map(Files.absolute), try arguments[sshSocket].map(Files.absolute))
    let paths = [own, ssh].compactMap { $0 }
    if let own, let ssh, Files.isSamePlace(own, ssh) {
      throw arguments.path.usageError("--socket and --ssh-socket need a path each.")
    }
    let passed = try BoundSocket.passedBySystemd(unit: "enclave-agent.socket", atMost: 2)
    // Its clients would wait for ever.
    if let stray = passed.first(where: { bound in !paths.contains { Files.isSamePlace($0, bound.path) } }) {
      throw arguments.path.usageError("systemd passed the socket \(stray.path.printable), which no flag names.")
    }
    func serve(_ service: some SocketService, at path: String) throws -> ThreadedServer {
      try ThreadedServer(service, at: passed.first { Files.isSamePlace($0.path, path) } ?? access.listen(at: path))
    }
    try access.requireKeys(in: broker.enclave.keys)
    return try [
      own.map { try serve(AgentService(broker, access: access, socket: $0), at: $0) },
      ssh.map { try serve(SSHService(broker, access: access, socket: $0), at: $0) },
    ].compactMap { $0 }
  }

  private static func serveStandardInput(_ broker: Broker, _ access: SocketAccess, _ arguments: Arguments) throws {
    guard let socket = try UnixSocket(inherited: .standardInput, isListening: false) else {
      throw arguments.path.usageError("--stdio needs standard input to be a connected Unix stream socket.")
    }
    try access.requireKeys(in: broker.enclave.keys)
    let (service, client) = (try AgentService(broker, access: access, socket: "-"), try ClientConnection(socket))
    guard service.admits(client.peer) else { throw Ending(status: EnclaveError.Code.policyNotMet.exitStatus) }
    try client.serveAlone(service)
  }
}

/// The signals that end a server, held back until it waits for them. Make this before any thread.
struct EndingSignals {
  private var endings: sigset_t = sigset_t()

  init() {
    sigemptyset(&endings)
    // A blocked signal arrives even if it is ignored, which would defeat nohup.
    let isHangUpIgnored = signal(SIGHUP, SIG_IGN) != nil
    for number in [SIGTERM, SIGINT] + (isHangUpIgnored ? [] : [SIGHUP]) { sigaddset(&endings, number) }
    pthread_sigmask(SIG_BLOCK, &endings, nil)
    if !isHangUpIgnored { signal(SIGHUP, SIG_DFL) }
  }

  func wait() {
    var endings = endings
    while sigwaitinfo(&endings, nil) < 0 {}
  }
}

extension Parameter {
  static let reuse: Parameter = .flag(
    "--reuse", value: "TIME",
    "Let one answer cover its key, operation, socket and user for this long, up to 1d. 'lock' ends it.",
    variable: "ENCLAVE_REUSE")
}

extension Arguments {
  func reuse() throws -> Duration {
    if let flagged = try duration(.reuse) { return flagged }
    guard let text = Environment.value("ENCLAVE_REUSE"), text != "0" else { return .zero }
    guard let time = Duration(text: text) else {
      throw path.usageError("ENCLAVE_REUSE must be a time, such as 30s or 5m.")
    }
    return time
  }
}
