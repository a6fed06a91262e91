import EnclaveCommandLine
import EnclaveCrypto
import EnclaveSSH
import EnclaveSystem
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
    parameters: [socket.required, keys, .reuse],
    examples: [.init("Serve one key", "enclave ssh-agent --socket agent.sock -k release")], action: run)

  private static let socket: Parameter = .flag(
    "--socket", value: "PATH", "Where to listen. Only you can connect.", completion: .file)
  private static let keys: Parameter = .flag(
    "--key", short: "-k", value: "NAME", "A key to serve. The default is every key that can sign.",
    completion: .keyNames, isRepeatable: true)

  private static func run(_ arguments: Arguments) throws {
    _ = Memory.lockSecrets()
    let broker = try Broker(
      arguments.enclave(), as: .sshAgent, credentials: arguments.credentials(prompting: .environmentAskpass),
      reason: arguments[.reason], reuse: arguments.reuse()
    ) { [mayPrompt = arguments.mayPrompt] record in
      guard let failure = record.failure?.forAgent(mayPrompt: mayPrompt) else { return }
      Diagnostics.report(failure, status: failure.code.exitStatus, asJSON: arguments.has(.json))
    }
    defer { broker.close() }
    let (endings, path) = (EndingSignals(), try Files.absolute(arguments.value(of: socket)))
    let server = try SSHService.start(broker, keys: arguments.has(keys) ? arguments.all(keys) : nil, at: path)
    arguments.advise("Listening. Set SSH_AUTH_SOCK to \(path)")
    endings.wait()
    server.stop()
  }
}

extension EnclaveError {
  /// The usual hints advise a terminal, which an agent seldom has, or a flag, which it takes only as it starts.
  func forAgent(mayPrompt: Bool) -> EnclaveError { agentHint(mayPrompt: mayPrompt).map { leading(hint: $0) } ?? self }

  private func agentHint(mayPrompt: Bool) -> String? {
    let promptsOn = "without --no-prompt and ENCLAVE_NO_PROMPT"
    let askpass = "with an askpass program in ENCLAVE_ASKPASS or SSH_ASKPASS"
    let asking = mayPrompt ? askpass : "\(askpass) and \(promptsOn)"
    return switch consequence ?? cause {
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
}
