import EnclaveCoding
import EnclaveCommandLine
import EnclaveSimulator
import EnclaveThrowaway
import TPMEnclave

enum SimulatorCommand {
  static let command: Command = Command(
    "simulator", "Work with a software TPM.",
    details: """
      --tpm simulator, or ENCLAVE_TPM=simulator, starts a swtpm that lives in the home and has a store of its own. \
      Its keys are software: whoever can read the home can copy them.
      """,
    subcommands: [exec, stop])

  private static let program: Parameter = .remainder("CMD", "The program and its arguments.", completion: .program)
    .required

  private static let exec: Command = Command(
    "exec", "Run a program with a throwaway TPM and home.",
    details: """
      The program finds them in ENCLAVE_TPM and ENCLAVE_HOME; ENCLAVE_RUNTIME_DIR, TPM2TOOLS_TCTI and TPM2OPENSSL_TCTI \
      are set too. Both are gone when it ends, with every key in them.
      The exit status is the program's, or 125 if the simulator failed, 126 if the program could not be run and 127 if \
      it was not found.
      It passes on SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2 and SIGALRM. A signal that the caller ignores, \
      as nohup does, stays ignored, apart from SIGPIPE and SIGXFSZ. Everything after the program's name belongs to the \
      program.
      """,
    parameters: [program],
    examples: [.init("Try things out", "enclave simulator exec -- sh -c 'enclave key create a; enclave key list'")],
    action: runExec)

  private static let stop: Command = Command(
    "stop", "Stop the simulator that lives in the home.",
    details: "Its keys stay, and the next command that needs it starts it again. It is no error if none is running.",
    parameters: [.output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Stop it", "enclave simulator stop")],
    action: runStop)

  private static func runExec(_ arguments: Arguments) throws {
    let launcher = Launcher()
    let simulator = try ThrowawaySimulator()
    defer { simulator.stop() }
    try launcher.run(arguments.all(program), adding: simulator.environment)
  }

  private static func runStop(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let wasRunning = try arguments.enclave().simulator.stop()
    try output.finish(report: ["stopped": .bool(wasRunning)])
  }
}
