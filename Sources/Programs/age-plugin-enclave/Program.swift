// age-plugin-enclave: the program that age starts for a TPM key. EnclaveAgePlugin does the work.

internal import CEnclaveSharedContext
import EnclaveAgePlugin
import EnclaveCoding
import EnclaveCommandLine
import EnclaveCrypto
import EnclaveProgram
import EnclaveSystem
import Glibc

@main
enum Program {
  private static let name: String = "age-plugin-enclave"

  private static let machine: Parameter = .flag(
    "--age-plugin", value: "STATE_MACHINE", "What age wants done.",
    completion: .choices(StateMachine.allCases.map(\.rawValue)))

  private static let root: Command = Command(
    name, "Let age decrypt with a key in a TPM.",
    details: "age finds this program on the PATH and starts it. It reads ENCLAVE_TPM and ENCLAVE_NO_PROMPT.",
    parameters: [machine, .help, .version],
    examples: [
      .init("Write a key's identity", "enclave age identity -k release -o release.identity"),
      .init("Decrypt with it", "age -d -i release.identity notes.age"),
    ],
    action: serve)

  static func main() {
    Startup.prepare()
    enclave_share_libcrypto_context()
    let arguments = Arguments(parsing: Array(CommandLine.arguments.dropFirst()), root: root)
    do {
      if arguments.has(.help) || arguments.has(.version) {
        let text = arguments.has(.help) ? arguments.path.help : "\(name) \(Release.version)\n"
        return try FileDescriptor.standardOutput.write(Array(text.utf8))
      }
      try arguments.validate()
      try serve(arguments)
    } catch {
      let failure = EnclaveError(reporting: error)
      try? FileDescriptor.standardError.write(Array("\(name): \(failure.description.printable)\n".utf8))
      exit(failure.code.exitStatus)
    }
  }

  private static func serve(_ arguments: Arguments) throws {
    guard let machine = try arguments.choice(machine, StateMachine.init) else {
      throw arguments.path.usageError("This program is for age to start, as in 'age -d -i IDENTITY FILE'.")
    }
    try machine.run(mayPrompt: Environment.allowsPrompts, describe: \.descriptionForAge)
  }
}
