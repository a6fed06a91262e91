import EnclaveCommandLine
import EnclaveSSH
import Glibc
import TPMEnclave

enum SSHAgentCommand {
  static let command: Command = Command(
    "ssh-agent", "Serve keys to ssh and git, as an SSH agent.",
    details: """
      It runs until it gets SIGTERM, SIGINT or SIGHUP, then removes its socket and exits 0. It reports failed requests \
      on standard error. Point SSH_AUTH_SOCK at the socket. It asks through the presence service or an askpass \
      program, and never on the terminal.
      A socket that nobody listens at is replaced; a live one, or any other file, exits 4.
      """,
    parameters: [socket.required, keys],
    examples: [.init("Serve one key", "enclave ssh-agent --socket agent.sock -k release")], action: run)

  private static let socket: Parameter = .flag(
    "--socket", value: "PATH", "Where to listen. Only you can connect.", completion: .file)
  private static let keys: Parameter = .flag(
    "--key", short: "-k", value: "NAME", "A key to serve. The default is every key that can sign.",
    completion: .keyNames, isRepeatable: true)

  private static func run(_ arguments: Arguments) throws {
    let credentials = try arguments.credentials(prompting: .environmentAskpass)
    var endings = holdEndingSignals()
    let agent = try SSHAgent(
      enclave: arguments.enclave(), socket: arguments.value(of: socket),
      keys: arguments.has(keys) ? arguments.all(keys) : nil, credentials: credentials, reason: arguments[.reason]
    ) { Diagnostics.report($0, status: $0.code.exitStatus, asJSON: arguments.has(.json)) }
    arguments.advise("Listening. Set SSH_AUTH_SOCK to \(agent.socket)")
    while sigwaitinfo(&endings, nil) < 0 {}
    agent.stop()
  }

  private static func holdEndingSignals() -> sigset_t {
    var endings = sigset_t()
    sigemptyset(&endings)
    // A blocked signal arrives even if it is ignored, which would defeat nohup.
    let isHangUpIgnored = signal(SIGHUP, SIG_IGN) != nil
    for number in [SIGTERM, SIGINT] + (isHangUpIgnored ? [] : [SIGHUP]) { sigaddset(&endings, number) }
    pthread_sigmask(SIG_BLOCK, &endings, nil)
    if !isHangUpIgnored { signal(SIGHUP, SIG_DFL) }
    return endings
  }
}
