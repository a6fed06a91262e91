import EnclaveCoding
import EnclaveCommandLine
import EnclaveVault
import FoundationEssentials

enum VaultCommand {
  static let command: Command = Command(
    "vault", "Keep encrypted notes in a folder that any sync tool can carry.",
    details: """
      A revision may be named by the first 8 or more digits of its ID. 'hint', 'lock' and 'forget' ignore \
      --passphrase-file.
      """,
    subcommands: [initialize] + VaultNoteCommands.all + [hint, changePassphrase, migrate] + VaultCacheCommands.all)

  private static let hintText: Parameter = .flag(
    "--hint", value: "TEXT", "A reminder of the passphrase. Anyone who has the folder can read it.")
  private static let newPassphraseFile: Parameter = .secretFile("--new-passphrase-file", "the new passphrase")

  private static let initialize: Command = Command(
    "init", "Make a vault.",
    details: "A forgotten passphrase cannot be recovered, unless a machine remembers the vault.",
    parameters: [.vault, hintText, .passphraseFile, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Make one", "enclave vault init notes --hint 'the usual six words'")], action: runInitialize)

  private static let hint: Command = Command(
    "hint", "Show the passphrase's hint, which needs no passphrase.",
    parameters: [.vault, .passphraseFile, .output, .force], examples: [.init("Show it", "enclave vault hint notes")],
    action: runHint)

  private static let changePassphrase: Command = Command(
    "change-passphrase", "Give the vault a new passphrase, which opens everything at once.",
    details: """
      Until 'vault migrate', the old passphrase can still decrypt the older files. Where the passphrase was changed in \
      two places, give --passphrase-file for each, which joins them. The old hint is not kept.
      """,
    parameters: [.vault, .passphraseFile, newPassphraseFile, hintText, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Change it", "enclave vault change-passphrase notes --new-passphrase-file words.txt")],
    action: runChangePassphrase)

  private static let migrate: Command = Command(
    "migrate", "Encrypt every note again under the current passphrase, and remove the older files.",
    details: """
      It can be cut off and run again. It removes nothing while any file is unreadable. In a fork it exits 4.
      """,
    parameters: [.vault, .passphraseFile, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("After a change of passphrase", "enclave vault migrate notes")], action: runMigrate)

  private static func runInitialize(_ arguments: Arguments) throws {
    let output = try Output(arguments)

    try arguments.vault().blocking.create(hint: arguments[hintText] ?? "")
    if arguments.has(hintText) { arguments.advise("Anyone who has the folder can read the hint.") }
    try output.finish(report: ["created": .bool(true)])
  }

  private static func runHint(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let records = try arguments.vault().passphraseRecords()
    if records.allSatisfy(\.hint.isEmpty) { arguments.advise("The passphrase has no hint.") }
    try output.finish(
      report: .array(
        records.map { ["id": .string($0.id), "date": .string($0.date.ISO8601Format()), "hint": .string($0.hint)] }),
      text: records.filter { !$0.hint.isEmpty }.map { $0.hint.printable + "\n" }.joined())
  }

  private static func runChangePassphrase(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    try arguments.vault().blocking.changePassphrase(
      to: arguments.secret(newPassphraseFile), hint: arguments[hintText] ?? "")
    arguments.advise(
      "Once every machine has synced, run 'enclave vault migrate', so that the old passphrase opens nothing.")
    try output.finish(report: ["changed": .bool(true)])
  }

  private static func runMigrate(_ arguments: Arguments) throws {
    let (output, vault) = (try Output(arguments), try arguments.vault())
    let count = try Progress.reporting("Migrating", total: nil) { try vault.blocking.migrate(progress: $0) }
    try output.finish(report: ["rewritten": .integer(count)])
  }
}

extension Parameter {
  static let vault: Parameter = .operand("DIR", "The vault's folder.", completion: .directory).required
  static let passphraseFile: Parameter = .flag(
    "--passphrase-file", value: "FILE", "Read the passphrase from this file. Repeat it for each side of a fork.",
    completion: .file, isRepeatable: true)
}

extension Arguments {
  /// Reads the files of secrets, so call it once.
  func vault() throws -> Vault {
    try Vault(
      path: value(of: .vault), enclave: enclave(),
      passphrases: all(.passphraseFile).map { try secret(.passphraseFile, at: $0) }, context: context())
  }
}
