import EnclaveCoding
import EnclaveCommandLine
import TPMEnclave

enum KeyDeleteCommand {
  static let command: Command = Command(
    "delete", "Delete a key for good.",
    details: """
      It asks on the terminal, unless given --yes. It needs no TPM, and works on a damaged key too. A copy of the \
      key's file that is kept elsewhere goes on working with this TPM.
      Any answer but y or yes exits 6. With no terminal, or with --no-prompt, it exits 2 unless given --yes. A key \
      that a newer release wrote cannot be deleted.
      """,
    parameters: [KeyCommand.name, .yes, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Delete a key from a script", "enclave key delete release --yes")],
    action: run)

  private static func run(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let store = try arguments.enclave().keys
    let name = try arguments.value(of: KeyCommand.name)
    try arguments.confirm("Delete it?", warning: loss(of: name, in: store))
    try store.delete(name)
    try output.finish(report: ["name": .string(name), "deleted": .bool(true)])
  }

  private static func loss(of name: String, in store: KeyStore) throws -> String {
    do {
      let key = try store.load(name)
      let losses = [
        key.usage.contains(.sign) ? "nothing more can be signed with it" : nil,
        key.usage.contains(.agree) ? "nothing encrypted to it can be decrypted" : nil,
      ]
      return
        "Deleting the key \(key.nameWithCaveats) cannot be undone: \(losses.compactMap { $0 }.listed(joiner: "and"))."
    } catch let error as EnclaveError where [.malformedInput, .inputTooLarge].contains(error.code) {
      return "The key \(name) is damaged. Deleting it cannot be undone, and ends any chance of repairing its file."
    }
  }
}
