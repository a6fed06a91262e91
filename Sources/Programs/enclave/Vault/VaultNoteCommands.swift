import EnclaveCoding
import EnclaveCommandLine
import EnclaveSystem
import EnclaveVault
import FoundationEssentials

enum VaultNoteCommands {
  static let all: [Command] = [put, get, list, history, delete]

  private static let note: Parameter = .operand("NOTE", "The note's name.").required
  private static let revision: Parameter = .flag("--revision", value: "ID", "Read this revision, and not the newest.")
  private static let base: Parameter = .flag(
    "--base", value: "ID", "Replace only this revision, so that an edit which has arrived since is a conflict.",
    isRepeatable: true)

  private static let put: Command = Command(
    "put", "Write a note, byte for byte.",
    details: """
      Without --base it replaces every revision there, which settles a conflict. With --base it also gives up any \
      revision that is missing. Empty input over contents draws a warning, and the history keeps what the note held.
      """,
    parameters: [.vault, note, .input, base, .passphraseFile, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Write one", "echo 'buy milk' | enclave vault put notes todo")], action: VaultRun.action(runPut))

  private static let get: Command = Command(
    "get", "Write out a note.", details: "A note that was edited in two places exits 4, and its revisions are named.",
    parameters: [.vault, note, revision, .passphraseFile, .output, .force],
    examples: [.init("Read one", "enclave vault get notes todo")],
    action: VaultRun.action(disclosing: .contents, runGet))

  private static let list: Command = Command(
    "list", "List the notes, their conflicts, and the files that cannot be read.",
    details: """
      Each name is on a line, followed by a tab and 'conflict' or 'incomplete' where that is so. Unreadable files and \
      a fork are warnings, and it exits 0.
      """,
    parameters: [.vault, .passphraseFile, .output, .force], examples: [.init("List them", "enclave vault list notes")],
    action: VaultRun.action(disclosing: .names, runList))

  private static let history: Command = Command(
    "history", "List a note's revisions, newest first.",
    details: "Each comes before those that it replaced.", parameters: [.vault, note, .passphraseFile, .output, .force],
    examples: [.init("List them", "enclave vault history notes todo")],
    action: VaultRun.action(disclosing: .names, runHistory))

  private static let delete: Command = Command(
    "delete", "Mark a note as deleted.",
    details: "Its history stays in the vault, and stays readable until 'vault prune'.",
    parameters: [.vault, note, base, .passphraseFile, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Delete one", "enclave vault delete notes todo")], action: VaultRun.action(runDelete))

  private static func bases(_ arguments: Arguments) -> [String]? { arguments.has(base) ? arguments.all(base) : nil }

  private static func runPut(_ run: VaultRun) throws {
    let arguments = run.arguments
    // Ignoring it would leave the user believing that the note has a password.
    if arguments.has(.passwordFile), try !run.vault.mayTakePassword() {
      throw EnclaveError(
        .invalidArgument, "--password-file does not give a note a password, and nothing here opens the vault with one.",
        hint: "Leave it out. The vault's passphrase is passed with --passphrase-file.")
    }
    let contents = try arguments.secretInput().readSecret(limit: Vault.maximumNoteLength, tooLarge: Vault.noteTooLarge)
    let written = try run.vault.blocking.put(secret: contents, as: arguments.value(of: note), base: bases(arguments))
    try run.finish(report: written.json)
  }

  private static func runGet(_ run: VaultRun) throws {
    let name = try run.arguments.value(of: note)
    try run.output.finish(secret: run.vault.blocking.secret(name, revision: run.arguments[revision]))
  }

  private static func runList(_ run: VaultRun) throws {
    let (arguments, listing) = (run.arguments, try run.vault.blocking.list())
    if listing.isForked {
      arguments.warn(
        "The passphrase was changed in two places, and each one opens only its side.",
        hint: "Join them with 'enclave vault change-passphrase', giving both.")
    }
    for problem in listing.problems { arguments.warn(problem) }
    let notes: [JSON] = listing.notes.map {
      [
        "name": .string($0.name), "revisions": .array($0.current.map(\.json)), "conflict": .bool($0.current.count > 1),
        "incomplete": .bool($0.isIncomplete),
      ]
    }
    try run.finish(
      report: [
        "notes": .array(notes), "forked": .bool(listing.isForked),
        "problems": .array(listing.problems.map { $0.json(status: $0.code.exitStatus) }),
      ],
      text: listing.notes.map {
        $0.name.printable + ($0.current.count > 1 ? "\tconflict" : "") + ($0.isIncomplete ? "\tincomplete" : "") + "\n"
      }.joined())
  }

  private static func runHistory(_ run: VaultRun) throws {
    let (revisions, isIncomplete) = try run.vault.blocking.checkedHistory(of: run.arguments.value(of: note))
    let replaced = Set(revisions.flatMap(\.parents))
    let rows = revisions.map {
      [
        $0.id, $0.date.ISO8601Format(),
        ($0.isDeletion ? "deleted" : "\($0.length) bytes") + (replaced.contains($0.id) ? "" : ", current"),
      ]
    }
    try run.finish(
      report: ["revisions": .array(revisions.map(\.json)), "incomplete": .bool(isIncomplete)], text: Layout.table(rows))
  }

  private static func runDelete(_ run: VaultRun) throws {
    let written = try run.vault.blocking.delete(run.arguments.value(of: note), base: bases(run.arguments))
    try run.finish(report: written.json)
  }
}

extension Vault.Revision {
  fileprivate var json: JSON {
    [
      "id": .string(id), "date": .string(date.ISO8601Format()), "parents": .array(parents.map(JSON.string)),
      "deleted": .bool(isDeletion), "length": .integer(length),
    ]
  }
}
