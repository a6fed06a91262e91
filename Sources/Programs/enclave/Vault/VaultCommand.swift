import EnclaveCoding
import EnclaveCommandLine
import EnclaveVault
import FoundationEssentials

enum VaultCommand {
  static let command: Command = Command(
    "vault", "Keep encrypted notes in a folder that any sync tool can carry.",
    details: """
      A revision may be named by the first 8 or more digits of its ID. 'hint', 'lock' and 'forget' ignore \
      --passphrase-file. Output to a file inside the vault exits 2.
      """,
    subcommands: [initialize] + VaultNoteCommands.all + [hint, changePassphrase, migrate, prune]
      + VaultCacheCommands.all)

  private static let hintText: Parameter = .flag(
    "--hint", value: "TEXT", "A reminder of the passphrase. Anyone who has the folder can read it.")
  private static let newPassphraseFile: Parameter = .secretFile("--new-passphrase-file", "the new passphrase")

  private static let initialize: Command = Command(
    "init", "Make a vault.",
    details: "A forgotten passphrase cannot be recovered, unless a machine remembers the vault.",
    parameters: [.vault, hintText, .passphraseFile, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Make one", "enclave vault init notes --hint 'the usual six words'")],
    action: VaultRun.action(runInitialize))

  private static let hint: Command = Command(
    "hint", "Show the passphrase's hint, which needs no passphrase.",
    parameters: [.vault, .passphraseFile, .output, .force], examples: [.init("Show it", "enclave vault hint notes")],
    action: VaultRun.action(opensVault: false, runHint))

  private static let changePassphrase: Command = Command(
    "change-passphrase", "Give the vault a new passphrase, which opens everything at once.",
    details: """
      Until 'vault migrate', the old passphrase can still decrypt the older files. Where the passphrase was changed in \
      two places, give --passphrase-file for each, which joins them. The old hint is not kept.
      """,
    parameters: [.vault, .passphraseFile, newPassphraseFile, hintText, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Change it", "enclave vault change-passphrase notes --new-passphrase-file words.txt")],
    action: VaultRun.action(runChangePassphrase))

  private static let migrate: Command = Command(
    "migrate", "Encrypt every note again under the current passphrase, and remove the older files.",
    details: """
      It can be cut off and run again. It removes nothing while any file is unreadable. In a fork it exits 4. \
      It migrates a sync tool's conflict copies too, and warns of any other copy that an old passphrase may open.
      """,
    parameters: [.vault, .passphraseFile, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("After a change of passphrase", "enclave vault migrate notes")],
    action: VaultRun.action(runMigrate))

  private static let prunedNote: Parameter = .operand("NOTE", "The note's name. The default is every note.")
  private static let olderThan: Parameter = .flag(
    "--older-than", value: "TIME",
    "Remove only what was replaced this long ago, time enough for every machine to have synced. The default is 30d.")

  private static let prune: Command = Command(
    "prune", "Remove old revisions for good.",
    details: """
      It keeps the current revisions, and the last contents of a note that is now empty. It can be cut off and run \
      again. A note with a fault is left alone, and is named once the others are done. In a fork it exits 4. Release 1 \
      refuses a note that has been pruned.
      """,
    parameters: [.vault, prunedNote, olderThan, .yes, .passphraseFile, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Keep a quarter's history", "enclave vault prune notes --older-than 90d --yes")],
    action: VaultRun.action(runPrune))

  private static func runInitialize(_ run: VaultRun) throws {
    // Ignoring either would leave the user believing in a secret that nothing asks for.
    for flag in [Parameter.passwordFile, .passcodeFile] where run.arguments.has(flag) {
      throw EnclaveError(
        .invalidArgument, "\(flag.name) does not protect a vault: its passphrase alone opens it.",
        hint: "Leave it out, and pass the passphrase with --passphrase-file.")
    }
    try run.vault.blocking.create(hint: run.arguments[hintText] ?? "")
    run.arguments.warnIfUntypable(run.passphrases.first, as: .passphrase)
    if run.arguments.has(hintText) { run.arguments.advise("Anyone who has the folder can read the hint.") }
    try run.finish(report: ["created": .bool(true)])
  }

  private static func runHint(_ run: VaultRun) throws {
    let records = try run.vault.passphraseRecords()
    if records.allSatisfy(\.hint.isEmpty) { run.arguments.advise("The passphrase has no hint.") }
    try run.finish(
      report: .array(
        records.map { ["id": .string($0.id), "date": .string($0.date.ISO8601Format()), "hint": .string($0.hint)] }),
      text: records.filter { !$0.hint.isEmpty }.map { $0.hint.printable + "\n" }.joined())
  }

  private static func runChangePassphrase(_ run: VaultRun) throws {
    let new = try run.arguments.secret(newPassphraseFile)
    try run.vault.blocking.changePassphrase(to: new, hint: run.arguments[hintText] ?? "")
    run.arguments.warnIfUntypable(new, as: .passphrase)
    run.arguments.advise(
      "Once every machine has synced, run 'enclave vault migrate', so that the old passphrase opens nothing.")
    try run.finish(report: ["changed": .bool(true)])
  }

  private static func runMigrate(_ run: VaultRun) throws {
    let count = try Progress.reporting("Migrating", total: nil) { try run.vault.blocking.migrate(progress: $0) }
    try run.finish(report: ["rewritten": .integer(count)])
  }

  private static func runPrune(_ run: VaultRun) throws {
    let age = try run.arguments.duration(olderThan) ?? Vault.defaultPruningAge
    try run.arguments.confirm(
      "Prune?",
      warning:
        "Revisions that were replaced over \(age.inWords) ago will be gone for good, on every machine that syncs. "
        + "Release 1 cannot read a note that has been pruned.")
    let count = try run.vault.blocking.prune(run.arguments[prunedNote], olderThan: age)
    try run.finish(report: ["pruned": .integer(count)])
  }
}

extension Parameter {
  static let vault: Parameter = .operand("DIR", "The vault's folder.", completion: .directory).required
  static let passphraseFile: Parameter = .flag(
    "--passphrase-file", value: "FILE", "Read the passphrase from this file. Repeat it for each side of a fork.",
    completion: .file, isRepeatable: true)
}
