import EnclaveCoding
import EnclaveCommandLine
import EnclaveKeychain

enum SecretCollectionCommand {
  static let command: Command = Command(
    "collection", "Make or change a collection of the Secret Service.",
    details: """
      A new one is when-unlocked, unless a flag about rules is given. Such flags state all the rules, for the items that it has \
      and for new ones. No collection can have a password. The collection 'login' always exists, and at first needs nothing.
      """,
    parameters: [name, SecretCommand.label, makeDefault] + AccessRules.secret.parameters + [.output, .force],
    rules: [.outputNeedsJSON],
    examples: [.init("Name the default collection", "enclave secret collection login --label Everyday")], action: run)

  private static let name: Parameter = .operand("NAME", "Letters, digits and underscores.").required
  private static let makeDefault: Parameter = .flag("--default", "Have programs store their secrets here.")

  private static func run(_ arguments: Arguments) throws {
    let (output, keyring) = (try Output(arguments), try Keyring(in: arguments.enclave()))
    let collection = try keyring.configure(
      arguments.value(of: name), label: arguments[SecretCommand.label], rules: AccessRules.secret.stated(in: arguments),
      context: arguments.context())
    if arguments.has(makeDefault) { try keyring.setAlias(KeyringCollection.defaultAlias, to: collection) }
    let isDefault = try keyring.collection(aliased: KeyringCollection.defaultAlias)?.name == collection.name
    try output.finish(report: [
      "name": .string(collection.name), "label": .string(collection.label), "default": .bool(isDefault),
    ])
  }
}
