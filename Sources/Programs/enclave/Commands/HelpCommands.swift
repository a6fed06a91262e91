import EnclaveCommandLine

enum HelpCommand {
  static let command: Command = Command(
    "help", "Explain a command, or write the manual page.", parameters: [topic, all, manual, .output, .force],
    rules: [.atMostOne([topic, manual]), .atMostOne([all, manual])],
    examples: [
      .init("Learn about one command", "enclave help key create"),
      .init("Read the whole manual", "enclave help --man | man -l -"),
    ],
    action: run)

  private static let topic: Parameter = .remainder("COMMAND", "The command to explain.", completion: .commands)
  private static let all: Parameter = .flag("--all", "List every command, with what it does.")
  private static let manual: Parameter = .flag("--man", "Write the manual page, in roff.")

  private static let appendices: [ManualPage.Appendix] = [
    (
      "Exit status",
      [
        ("0", "Success."), ("1", "It did not verify or decrypt."), ("2", "The command line is wrong."),
        ("3", "The key or file was not found."), ("4", "It exists already."),
        ("5", "A passcode or password was wrong, or the user was refused."),
        ("6", "Authentication is needed, or was cancelled."), ("7", "The TPM is locked out."),
        ("8", "The TPM or the presence service is unavailable."),
        ("9", "The key belongs to another TPM, or this one was cleared."),
        ("10", "The input is malformed or too large."), ("11", "Reading or writing failed."),
        ("12", "The key's policy cannot be met."), ("70", "An internal error."),
        ("125, 126, 127", "An 'exec' command failed, could not run its program, or did not find it."),
      ]
    ),
    (
      "Prompts",
      [
        ("ENCLAVE_ASKPASS, SSH_ASKPASS", "The program that asks for a secret when there is no terminal."),
        ("ENCLAVE_PRESENCE_SOCKET", "The presence service's socket, in place of /run/enclave/presence.sock."),
      ]
    ),
    (
      "Files",
      [
        ("~/.local/share/enclave/keys/NAME.pem", "A key, which only the TPM that made it can use."),
        ("~/.local/share/enclave/passcode.pem", "Where in the TPM the passcode is kept. It holds no secret."),
      ]
    ),
  ]

  private static func run(_ arguments: Arguments) throws {
    let text =
      arguments.has(manual)
      ? ManualPage(root: Program.root, version: Program.version, appendices: appendices).text
      : try CommandPath(root: Program.root).descending(arguments.all(topic)).help(listingAll: arguments.has(all))
    try Output(arguments).finish(text: text)
  }
}

enum CompletionsCommand {
  static let command: Command = Command(
    "completions", "Write a shell's completion script.",
    details: """
      It completes commands, flags, their values and the names of your keys. It asks the program each time, so it \
      stays right after an upgrade. For zsh, it may also be saved as _enclave on the fpath.
      """,
    parameters: [shell, .output, .force],
    examples: [
      .init("In ~/.bashrc", "source <(enclave completions bash)"),
      .init("In ~/.zshrc, after compinit", "source <(enclave completions zsh)"),
      .init("In ~/.config/fish/config.fish", "enclave completions fish | source"),
    ],
    action: run)

  private static let shell: Parameter = .operand("SHELL", "The shell.", completion: .cases(of: Shell.self)).required

  private static func run(_ arguments: Arguments) throws {
    guard let shell = try arguments.choice(shell, Shell.init) else { return }
    try Output(arguments).finish(text: shell.completionScript(for: Program.root.name))
  }
}
