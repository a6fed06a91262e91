import EnclaveCoding
import EnclaveCommandLine
import TPMEnclave

enum UnlockCommand {
  static let command: Command = Command(
    "unlock", "Give the passcode, so that keys can be used for a while without it.",
    details: """
      It opens when-unlocked keys until the time is up, and after-first-unlock keys until the next reboot. A key made \
      with --require passcode still asks at every use. The time is a year at most. A suspend does not end an unlock, \
      and time asleep counts towards it.
      """,
    parameters: [time, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Unlock for a working day", "enclave unlock --for 8h --passcode-file passcode.txt")],
    action: run)

  private static let time: Parameter = .flag(
    "--for", value: "TIME", "How long to stay unlocked, such as 90s or 8h. The default is 15m.")
  private static let defaultTime: Duration = .seconds(15 * 60)

  private static func run(_ arguments: Arguments) throws {
    let time = try arguments.duration(time) ?? defaultTime
    let output = try Output(arguments)
    try arguments.enclave().blocking.unlock(for: time, context: arguments.context())
    try output.finish(report: ["unlocked": .bool(true), "unlockSeconds": JSON(seconds: time)])
  }
}

enum LockCommand {
  static let command: Command = Command(
    "lock", "End the unlock now.",
    details: """
      The TPM stops taking the unlock's token, and every copy of it. If the token is gone already, as after the time \
      is up, it says that nothing was revoked. It does not affect after-first-unlock keys. It also ends \
      agents' reuse of answers.
      With nothing to revoke it still exits 0; 'unlock' and then 'lock' revokes an expired token. It covers \
      whatever was unlocked in this home, even where passcode.pem is lost.
      If the TPM has another token than the one that was kept, a thief may have changed it. It then exits 6 until \
      'unlock' has revoked that one.
      """,
    parameters: [.output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Lock before leaving the desk", "enclave lock")],
    action: run)

  private static func run(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let enclave = try arguments.enclave()
    let endsReuse = enclave.mayReuseAnswers
    let wasRevoked = try enclave.blocking.lock(context: arguments.context())
    if !wasRevoked {
      arguments.warn(
        endsReuse
          ? "Agents no longer reuse earlier answers. The home was not unlocked, so no token was revoked."
          : "The home was locked already, so nothing was revoked.",
        hint: "If a copy of an expired token may be about, 'enclave unlock' and then 'enclave lock' revokes it.")
    }
    try output.finish(report: ["unlocked": .bool(false), "revoked": .bool(wasRevoked)])
  }
}
