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
    ) { [mayPrompt = arguments.mayPrompt] failure in
      let reworded = hint(for: failure, mayPrompt: mayPrompt).map { failure.leading(hint: $0) } ?? failure
      Diagnostics.report(reworded, status: failure.code.exitStatus, asJSON: arguments.has(.json))
    }
    arguments.advise("Listening. Set SSH_AUTH_SOCK to \(agent.socket)")
    while sigwaitinfo(&endings, nil) < 0 {}
    agent.stop()
  }

  /// The usual hints advise a terminal, where the agent never asks, or a flag, which it takes only as it starts.
  private static func hint(for failure: EnclaveError, mayPrompt: Bool) -> String? {
    let promptsOn = "without --no-prompt and ENCLAVE_NO_PROMPT"
    let askpass = "with an askpass program in ENCLAVE_ASKPASS or SSH_ASKPASS"
    let asking = mayPrompt ? askpass : "\(askpass) and \(promptsOn)"
    return switch failure.consequence ?? failure.cause {
    case .locked, .needsFirstUnlock: "Run `enclave unlock`, or restart the agent \(asking), or with --passcode-file."
    case .needsPasscode: "Restart the agent \(asking), or with --passcode-file."
    case .needsPassword: "Restart the agent \(asking), or with --password-file."
    case .maybeNoPassword:
      "Restart the agent \(asking), or with --password-file. If the key has no password, adopt it again with "
        + "`--password-file /dev/null`."
    case .needsOwnerPassword: "Use the key once with `enclave sign` and --owner-password-file, which stores its parent."
    case .parentReplaced:
      "If only its parent key was replaced, use the key once with `enclave sign` and --owner-password-file."
    case .needsPresence where mayPrompt: "Run the agent in a desktop session, where a polkit agent can show the prompt."
    case .needsPresence, .promptsAreOff: "Restart the agent \(promptsOn)."
    default: nil
    }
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
