import EnclaveCommandLine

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
