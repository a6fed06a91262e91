import EnclaveCoding
import EnclaveCommandLine
import EnclaveCrypto
import EnclaveSystem
import TPMEnclave

enum LoginCommand {
  static let command: Command = Command(
    "login", "Let the lock state follow your logins, screen locks and suspends.", subcommands: [enable, disable])

  /// What the PAM module runs this program with, before `unlock`, `change` or `reset`.
  static let hookRequest: String = "__login"

  private static let unit: String = "enclave-agent.service"

  private static let enable: Command = Command(
    "enable", "Unlock the home with the login password, and lock it with the session.",
    details: """
      The passcode has to be the login password, and root must have run 'pam-auth-update --enable enclave'. It takes the passcode, and enables the agent's user unit, which does the \
      locking. Run it again after 'status' has reported a refused or reset password.
      """,
    parameters: [.output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Turn it on", "enclave login enable --passcode-file passcode.txt")], action: runEnable)

  private static let disable: Command = Command(
    "disable", "Stop that. The passcode and the lock state stay as they are.", parameters: [.output, .force],
    rules: [.outputNeedsJSON], examples: [.init("Turn it off", "enclave login disable")], action: runDisable)

  /// Standard input has the password, or the old one, a NUL and the new one.
  static func runHook(_ event: String?) throws {
    let input =
      try event == "reset" ? .empty : FileDescriptor.standardInput.readSecretToEnd(limit: Files.maximumSecretLength)
    switch (event, input.withUnsafeBytes { $0.firstIndex(of: 0) }) {
    case ("unlock", nil): try Login.unlock(with: input)
    case ("change", let end?): try Login.passwordChanged(from: input.prefix(end), to: input.dropFirst(end + 1))
    case ("reset", _): try Login.passwordWasReset()
    default: throw EnclaveError(.invalidArgument, "That is not what the PAM module sends.")
    }
  }

  private static func runEnable(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    try Login.enable(for: arguments.enclave(), context: arguments.context())
    arguments.warn(
      "The hash of your login password is on the disk, so a thief who has the disk can now guess at the passcode offline.",
      hint:
        "Encrypt the disk, or choose a long password. If the passcode is not that password yet, run 'enclave passcode change'."
    )
    arguments.advise(
      "Logins reach it only once root has turned the PAM module on: sudo pam-auth-update --enable enclave")
    let enabling = ["systemctl", "--user", "enable", "--now", unit]
    let hasAgent = (try? ChildProcess(enabling, descriptors: [:]).wait()) == 0
    if !hasAgent {
      arguments.warn(
        "The agent could not be enabled. With none running, a login unlocks for 15 minutes, and nothing locks sooner.",
        hint: "Run '\(enabling.joined(separator: " "))'.")
    }
    try output.finish(report: ["login": .bool(true), "agent": .bool(hasAgent)])
  }

  private static func runDisable(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    if try !Login.disable() { arguments.warn("It was off already.", hint: nil) }
    try output.finish(report: ["login": .bool(false)])
  }
}
