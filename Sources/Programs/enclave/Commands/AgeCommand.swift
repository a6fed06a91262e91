import EnclaveAgePlugin
import EnclaveCommandLine
import TPMEnclave

enum AgeCommand {
  static let command: Command = Command("age", "Decrypt age files with a key.", subcommands: [identity])

  private static let identity: Command = Command(
    "identity", "Write the identity file that 'age -d -i' takes.",
    details: """
      It needs no TPM. The file holds a copy of the key's file, so it is readable by you alone, and still works after \
      'key delete'. age needs age-plugin-enclave on the PATH. 'enclave key public NAME --format age' prints the \
      recipient, which a comment in the file names too. A key that only signs exits 2.
      """,
    parameters: [.key.required, .output, .force],
    examples: [.init("Save a key's identity", "enclave age identity -k release -o release.identity")],
    action: run)

  private static func run(_ arguments: Arguments) throws {
    let output = try Output(arguments, isSecret: true)
    let key = try arguments.key(for: .agree)
    try output.finish(line: key.ageIdentity())
    if arguments.has(.tpm), key.enclave.tpm != "simulator", (try? Enclave.open().tpm) != key.enclave.tpm {
      arguments.warn("An identity does not name its TPM.", hint: "Run age with ENCLAVE_TPM set to the value of --tpm.")
    }
  }
}
