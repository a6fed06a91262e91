import EnclaveCoding
import EnclaveCommandLine
import TPMEnclave

enum KeyCommand {
  static let command: Command = Command(
    "key", "Make, inspect and delete keys.",
    subcommands: [
      KeyCreateCommand.command, list, show, KeyPublicCommand.command, KeyAdoptCommand.command, KeyDeleteCommand.command,
    ])

  static let name: Parameter = .operand("NAME", "A stored key.", completion: .keyNames).required
  static let newName: Parameter = .operand(
    "NAME", "1 to 128 letters, digits, '.', '_', '-' or '@', starting with a letter or digit."
  ).required

  private static let list: Command = Command(
    "list", "List the stored keys.",
    details: """
      It needs no TPM. A key whose file cannot be used is listed as such, with the reason on standard error.
      A row has the key's name, usage, requirements, thumbprint and notes, and a terminal also gets headings. The \
      requirements are one word, such as none, passcode,password or when-unlocked,pcrs:7+11.
      The notes are 'software', for no hardware protection; 'not generated in the TPM', so copies may exist; \
      'exportable', for an adopted key that can be duplicated; 'passcode only', for a user-presence key made with no \
      presence service; and 'earlier passcode', for one that is not this home's, which 'doctor' looks for in the TPM. \
      A key that is 'damaged', 'unreadable' or 'from a newer release' leaves the exit status 0.
      """,
    parameters: [.output, .force],
    examples: [
      .init("List the keys", "enclave key list"),
      .init("List only their names", "enclave key list --json | jq -r '.[].name'"),
    ],
    action: runList)

  private static let show: Command = Command(
    "show", "Describe a key: its thumbprint, usage and origin, and what it needs.",
    details: "It needs no TPM. It also gives the key's parent and file. The thumbprint is that of RFC 7638.",
    parameters: [name, .output, .force],
    examples: [.init("Describe a key", "enclave key show release")],
    action: runShow)

  private static func runList(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let store = try arguments.enclave().keys
    var objects: [JSON] = []
    var rows: [[String]] = []
    for entry in try store.list() {
      switch entry.key {
      case .success(let key):
        objects.append(key.json(file: try store.path(of: entry.name)))
        let cells = [entry.name, key.usageNames.joined(separator: ","), key.needsInShort, key.publicKey.thumbprint]
        let notes = key.caveats + key.notesOnNeeds
        rows.append(cells + (notes.isEmpty ? [] : [notes.joined(separator: ", ")]))
      case .failure(let error):
        objects.append(["name": .string(entry.name), "error": error.json(status: error.code.exitStatus)])
        rows.append([entry.name.printable, "-", "-", "-", condition(error.code)])
        arguments.warn(error)
      }
    }
    // A pipe gets the rows alone, so that a script has no heading to skip.
    if output.isTerminal {
      rows.insert(rows.isEmpty ? ["There are no keys. 'enclave key create NAME' makes one."] : headings, at: 0)
    }
    try output.finish(report: .array(objects), text: Layout.table(rows))
  }

  private static let headings: [String] = ["NAME", "USAGE", "REQUIRES", "THUMBPRINT", "NOTES"]

  private static func condition(_ code: EnclaveError.Code) -> String {
    switch code {
    case .newerFormat: "from a newer release"
    case .malformedInput, .inputTooLarge: "damaged"
    default: "unreadable"
    }
  }

  private static func runShow(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let enclave = try arguments.enclave()
    let name = try arguments.value(of: name)
    let key = try enclave.keys.load(name)
    let file = try enclave.keys.path(of: name)
    try output.finish(report: key.json(file: file), text: Layout.table(key.rows(file: file, in: enclave)))
  }
}
