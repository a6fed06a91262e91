import EnclaveCoding
import EnclaveCommandLine
import TPMEnclave

enum LockoutCommand {
  static let command: Command = Command("lockout", "Recover from too many wrong guesses.", subcommands: [reset])

  private static let reset: Command = Command(
    "reset", "Make the TPM forget all wrong guesses.",
    details: """
      It needs the lockout password, if the TPM has one. It tries once: after a single wrong lockout password (exit \
      5), a TPM refuses the right one too for a long while (exit 7).
      """,
    parameters: [.lockoutPasswordFile, .output, .force], rules: [.outputNeedsJSON],
    examples: [
      .init("Use the file that 'enclave setup' wrote", "enclave lockout reset --lockout-password-file lockout.txt")
    ],
    action: runReset)

  private static func runReset(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    try arguments.enclave().blocking.resetLockout(context: arguments.context())
    try output.finish(report: ["reset": .bool(true)])
  }
}
