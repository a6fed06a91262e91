import EnclaveCommandLine
import TPMEnclave

enum KeyCreateCommand {
  static let command: Command = Command(
    "create", "Make a key inside the TPM.",
    details: """
      The private key never leaves the TPM, so it has no backup: it is lost with its file, with the TPM, or when the \
      TPM is cleared. The TPM enforces its rules, which cannot be changed later. All but a password and PCRs need the \
      home to have a passcode.
      Each use needs all the rules of --require. 'none' goes with no other rule, and 'user-presence' with none but \
      'password'. The password comes from --password-file, or is asked for twice. --pcrs takes 0 to 23, of the SHA-256 \
      bank, as 7,11 or 7+11.
      Making the key does not ask for the passcode, but exits 12 if one is needed and the home has none. Biometry \
      exits 8 with no presence service, and 12 with no enrolled finger. --if-missing exits 4 for other rules or \
      another usage, and 10 for a damaged key; processes that race end up with one key.
      So that a forgotten flag cannot leave a key unprotected, --password-file without --require password exits 2. So \
      does --passcode-file when there is no --require and the key would not depend on the passcode.
      """,
    parameters: [KeyCommand.newName] + access.parameters + [usage, ifMissing, .output, .force],
    rules: [.outputNeedsJSON],
    examples: [
      .init("Make a key that can sign, agree and decrypt", "enclave key create release"),
      .init("In a start-up script, make a signing key once", "enclave key create webhook --usage sign --if-missing"),
      .init("Make a key that wants the passcode at every use", "enclave key create payments --require passcode"),
      .init("Make one that works between 'unlock' and 'lock'", "enclave key create mail --accessible when-unlocked"),
    ],
    action: run)

  private static let access: AccessRules = AccessRules(defaults: .privateKeyUsage)
  private static let usage: Parameter = .flag(
    "--usage", value: "USAGE", "Limit the key to signing, or to agreeing and decrypting. The default is both.",
    completion: .choices(KeyUsage.names.map(\.key)))
  private static let ifMissing: Parameter = .flag(
    "--if-missing", "Succeed if the key exists already, unless it has other rules or another usage.")

  private static func run(_ arguments: Arguments) throws {
    let accessControl = try access.accessControl(from: arguments)
    let usage = try arguments.choice(usage, parseUsage) ?? .all
    let output = try Output(arguments)
    let store = try arguments.enclave().keys
    let name = try arguments.value(of: KeyCommand.newName)
    let context = try arguments.context()
    let key =
      arguments.has(ifMissing)
      ? try store.blocking.createIfMissing(name, accessControl: accessControl, usage: usage, context: context)
      : try store.blocking.create(name, accessControl: accessControl, usage: usage, context: context)
    arguments.warnOfWeakPCRs(in: key)
    try output.finish(report: key.json(file: store.path(of: name)))
  }

  /// Also takes `sign,agree`, which is how `key list` writes the default.
  private static func parseUsage(_ text: String) -> KeyUsage? {
    text.items { word in KeyUsage.names.first { $0.key == word }?.value }.map(KeyUsage.init)
  }
}
