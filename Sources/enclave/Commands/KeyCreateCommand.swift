import EnclaveCommandLine
import TPMEnclave

enum KeyCreateCommand {
  static let command: Command = Command(
    "create", "Make a key inside the TPM.",
    details: """
      The private key never leaves the TPM, so it has no backup: it is lost with its file, with the TPM, or when \
      the TPM is cleared.
      """,
    parameters: [KeyCommand.newName] + AccessRules.parameters + [usage, ifMissing, .output, .force],
    rules: [.outputNeedsJSON],
    examples: [
      .init("Make a key that can sign, agree and decrypt", "enclave key create release"),
      .init("In a start-up script, make a signing key once", "enclave key create webhook --usage sign --if-missing"),
    ],
    action: run)

  private static let usage: Parameter = .flag(
    "--usage", value: "USAGE", "Limit the key to signing, or to agreeing and decrypting. The default is both.",
    completion: .choices(KeyUsage.names.map(\.key)))
  private static let ifMissing: Parameter = .flag(
    "--if-missing", "Succeed if the key exists already, unless it has other rules or another usage.")

  private static func run(_ arguments: Arguments) throws {
    let accessControl = try AccessRules.accessControl(from: arguments)
    let usage = try arguments.choice(usage, parseUsage) ?? .all
    let output = try Output(arguments)
    let store = try arguments.enclave().keys
    let name = try arguments.value(of: KeyCommand.newName)
    let context = try arguments.context()
    let key =
      arguments.has(ifMissing)
      ? try store.blocking.createIfMissing(name, accessControl: accessControl, usage: usage, context: context)
      : try store.blocking.create(name, accessControl: accessControl, usage: usage, context: context)
    try output.finish(report: key.json(file: store.path(of: name)))
  }

  /// Also takes `sign,agree`, which is how `key list` writes the default.
  private static func parseUsage(_ text: String) -> KeyUsage? {
    let words = text.split(separator: ",", omittingEmptySubsequences: false)
    let usages = words.compactMap { word in KeyUsage.names.first { $0.key == word }?.value }
    return usages.count == words.count ? KeyUsage(usages) : nil
  }
}

/// The flags that say who may use something new.
enum AccessRules {
  static let parameters: [Parameter] = [require]

  private static let require: Parameter = .flag(
    "--require", value: "RULE", "What each use needs.", completion: .choices(["none"]))

  static func accessControl(from arguments: Arguments) throws -> AccessControl {
    // Ignoring it would leave the user believing in a password that the key does not have.
    guard !arguments.has(.passwordFile) else {
      throw EnclaveError(
        .invalidArgument, "This version cannot give a new key a password.",
        hint: "Leave out --password-file, which is for adopted keys that have one.")
    }
    return try arguments.choice(require) { $0 == "none" ? AccessControl.privateKeyUsage : nil } ?? .privateKeyUsage
  }
}
