import EnclaveCommandLine
import TPMEnclave

enum KeyAdoptCommand {
  static let command: Command = Command(
    "adopt", "Store a key that another tool made in this TPM.",
    details: """
      FILE is left as it is. If the key has a password, each use of it asks for that. A wrong password can count \
      towards the TPM's lockout.
      """,
    parameters: [KeyCommand.newName, file, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Take over a key from tpm2-openssl", "enclave key adopt server server-key.pem")],
    action: run)

  private static let file: Parameter = .operand(
    "FILE", "A TSS2 PRIVATE KEY file that holds a P-256 key.", completion: .file
  ).required

  private static func run(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let store = try arguments.enclave().keys
    let name = try arguments.value(of: KeyCommand.newName)
    let path = try store.path(of: name)
    let contents = try Input(arguments.value(of: file)).parse { $0 }
    let key = try store.blocking.adopt(name, keyFile: contents, context: arguments.context())
    try output.finish(report: key.json(file: path))
  }
}
