// enclave: the command. It turns arguments into calls of the libraries, and their results and errors into text.

internal import CEnclaveSharedContext
import EnclaveCoding
import EnclaveCommandLine
import EnclaveCrypto
import EnclaveProgram
import EnclaveSystem
import Glibc

/// The top of the command table, and the one place where a failure becomes a message and an exit status.
@main
enum Program {
  static let version: String = Release.version

  /// As with `env`: the failure was ours, and not that of the program that we were to run.
  static let ownFailureStatus: Int32 = 125

  static let root: Command = Command(
    "enclave", "Keep P-256 keys in a TPM 2.0, and use them to sign, agree and decrypt.",
    details: """
      Flags go before or after arguments. Input is FILE, or standard input if that is absent or '-'. Results go to \
      standard output and all else to standard error. 'enclave help COMMAND' says more about one command, and \
      'enclave help --all' lists them all.
      """,
    parameters: [
      .tpm, .home, .timeout, .passcodeFile, .passwordFile, .ownerPasswordFile, .reason, .noPrompt, .json, .help,
      .version,
    ],
    examples: [
      .init("With no TPM, use the simulator, whose keys are software", "export ENCLAVE_TPM=simulator"),
      .init("Make a key", "enclave key create release"),
      .init("Sign a file", "enclave sign -k release notes.txt -o notes.sig"),
      .init("Check the signature", "enclave verify -k release --signature notes.sig notes.txt"),
    ],
    deferred: [
      .init("status", StatusCommand.command),
      .init("key", KeyCommand.command),
      .init("sign", SignCommand.command),
      .init("verify", VerifyCommand.command),
      .init("encrypt", EncryptCommand.command),
      .init("decrypt", DecryptCommand.command),
      .init("wallet", WalletCommand.command),
      .init("secret", SecretCommand.command),
      .init("doctor", DoctorCommand.command),
      .init("agree", AgreeCommand.command, starting: "Other uses of a key"),
      .init("jwt", JWTCommand.command),
      .init("csr", CSRCommand.command),
      .init("age", AgeCommand.command),
      .init("vault", VaultCommand.command),
      .init("passcode", PasscodeCommand.command, starting: "Access control"),
      .init("unlock", UnlockCommand.command),
      .init("lock", LockCommand.command),
      .init("login", LoginCommand.command),
      .init("boot", BootCommand.command),
      .init("agent", AgentCommand.command, starting: "For other programs"),
      .init("ssh-agent", SSHAgentCommand.command),
      .init("credential", CredentialCommand.command),
      .init("enroll", EnrollCommand.command, starting: "With a server"),
      .init("request", RequestCommand.command),
      .init("verifier", VerifierCommand.command),
      .init("setup", SetupCommand.command, starting: "The TPM itself"),
      .init("selftest", SelfTestCommand.command),
      .init("lockout", LockoutCommand.command),
      .init("simulator", SimulatorCommand.command),
      .init("help", HelpCommand.command, starting: "Help"),
      .init("completions", CompletionsCommand.command),
    ])

  static func main() {
    Startup.prepare()
    enclave_share_libcrypto_context()
    let words =
      CredentialCommand.words(forProgram: CommandLine.arguments.first ?? "") + CommandLine.arguments.dropFirst()
    let arguments = Arguments(parsing: words, root: root)
    prepareForShortMemory(arguments)
    do {
      if words.first == Completer.request {
        try Output.standard.finish(text: Completer.answer(Array(words.dropFirst()), root: root))
      } else if words.first == LoginCommand.hookRequest {
        try LoginCommand.runHook(words.last)
      } else {
        try run(arguments)
      }
    } catch let ending as Ending {
      if let error = ending.error { Diagnostics.report(error, status: ending.status, asJSON: arguments.has(.json)) }
      exit(ending.status)
    } catch {
      let failure = EnclaveError(reporting: error)
      let status = status(of: failure, arguments)
      Diagnostics.report(failure, status: status, asJSON: arguments.has(.json))
      exit(status)
    }
  }

  private static func status(of failure: EnclaveError, _ arguments: Arguments) -> Int32 {
    arguments.path.command.runsProgram ? ownFailureStatus : failure.code.exitStatus
  }

  private static func prepareForShortMemory(_ arguments: Arguments) {
    let failure = EnclaveError.shortOfMemory()
    let status = status(of: failure, arguments)
    let report = Diagnostics.text(of: failure, status: status, asJSON: arguments.has(.json))
    Startup.endOnShortMemory(saying: report, status: status)
  }

  private static func run(_ arguments: Arguments) throws {
    if arguments.has(.help) && arguments.namesCommand { return try Output.standard.finish(text: arguments.path.help) }
    if arguments.has(.version) {
      let text = arguments.has(.json) ? (["version": .string(version)] as JSON).text : "enclave \(version)"
      return try Output.standard.finish(text: text + "\n")
    }
    if CommandLine.arguments.count == 1 {
      try? FileDescriptor.standardError.write(Array(arguments.path.help.utf8))
      throw Ending(status: EnclaveError.Code.invalidArgument.exitStatus)
    }
    try arguments.validate()
    try refuseArgumentsThatAreNotUTF8(butTheLast: SecretExecCommand.countOfProgramArguments(in: arguments))
    try Input.refuseSharedStandardInput(in: arguments)
    try arguments.path.command.action?(arguments)
  }

  /// Swift replaces the bytes that it cannot read, so going on would read or write a file of another name.
  private static func refuseArgumentsThatAreNotUTF8(butTheLast spared: Int) throws {
    let arguments = UnsafeBufferPointer(start: CommandLine.unsafeArgv, count: Int(CommandLine.argc) - spared)
    for case (let position, let argument?) in arguments.enumerated().dropFirst() {
      guard String(validatingCString: argument) != nil else {
        throw EnclaveError(
          .invalidArgument, "Argument \(position) is not valid UTF-8.",
          hint: "For a file of such a name, use the shell's < or > instead.")
      }
    }
  }
}

/// Ends the program with a status that no error code stands for, once everything in scope has been cleaned up.
struct Ending: Error {
  let status: Int32
  var error: EnclaveError?
}
