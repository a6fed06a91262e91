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
    details: "Without --base it replaces every revision there, which settles a conflict.",
    parameters: [.vault, note, .input, base, .passphraseFile, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Write one", "echo 'buy milk' | enclave vault put notes todo")], action: runPut)

  private static let get: Command = Command(
    "get", "Write out a note.", details: "A note that was edited in two places exits 4, and its revisions are named.",
    parameters: [.vault, note, revision, .passphraseFile, .output, .force],
    examples: [.init("Read one", "enclave vault get notes todo")], action: runGet)

  private static let list: Command = Command(
    "list", "List the notes, their conflicts, and the files that cannot be read.",
    details: """
      Each name is on a line, followed by a tab and 'conflict' or 'incomplete' where that is so. Unreadable files and \
      a fork are warnings, and it exits 0.
      """,
    parameters: [.vault, .passphraseFile, .output, .force], examples: [.init("List them", "enclave vault list notes")],
    action: runList)

  private static let history: Command = Command(
    "history", "List a note's revisions, newest first.",
    details: "Each comes before those that it replaced.", parameters: [.vault, note, .passphraseFile, .output, .force],
    examples: [.init("List them", "enclave vault history notes todo")], action: runHistory)

  private static let delete: Command = Command(
    "delete", "Mark a note as deleted.", details: "Its history stays in the vault, and stays readable.",
    parameters: [.vault, note, base, .passphraseFile, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Delete one", "enclave vault delete notes todo")], action: runDelete)

  private static func bases(_ arguments: Arguments) -> [String]? { arguments.has(base) ? arguments.all(base) : nil }

  private static func vaultWithWarnings(_ arguments: Arguments) throws -> Vault {
    let vault = try arguments.vault()
    for caveat in try vault.caveats() {
      arguments.warn(caveat.prefixed("A newer revision may be out of sight."))
    }
    return vault
  }

  private static func runPut(_ arguments: Arguments) throws {
    let (output, vault) = (try Output(arguments), try vaultWithWarnings(arguments))
    let contents = try Input(arguments[.input]).readSecret(limit: Vault.maximumNoteLength, tooLarge: Vault.noteTooLarge)
    let written = try vault.blocking.put(secret: contents, as: arguments.value(of: note), base: bases(arguments))
    try output.finish(report: written.json)
  }

  private static func runGet(_ arguments: Arguments) throws {
    let vault = try vaultWithWarnings(arguments)
    if let path = arguments[.output], Files.isInside(path, folder: vault.path) {
      throw arguments.path.usageError("-o is inside the vault, where a sync would carry the plaintext away.")
    }
    let output = try Output(arguments, isSecret: true)
    try output.finish(secret: vault.blocking.secret(arguments.value(of: note), revision: arguments[revision]))
  }

  private static func runList(_ arguments: Arguments) throws {
    let (output, listing) = (try Output(arguments), try arguments.vault().blocking.list())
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
    try output.finish(
      report: [
        "notes": .array(notes), "forked": .bool(listing.isForked),
        "problems": .array(listing.problems.map { $0.json(status: $0.code.exitStatus) }),
      ],
      text: listing.notes.map {
        $0.name.printable + ($0.current.count > 1 ? "\tconflict" : "") + ($0.isIncomplete ? "\tincomplete" : "") + "\n"
      }.joined())
  }

  private static func runHistory(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let (revisions, fault) = try vaultWithWarnings(arguments).blocking.history(andFaultOf: arguments.value(of: note))
    if let fault { arguments.warn(fault) }
    let replaced = Set(revisions.flatMap(\.parents))
    let rows = revisions.map {
      [
        $0.id, $0.date.ISO8601Format(),
        ($0.isDeletion ? "deleted" : "\($0.length) bytes") + (replaced.contains($0.id) ? "" : ", current"),
      ]
    }
    try output.finish(
      report: ["revisions": .array(revisions.map(\.json)), "incomplete": .bool(fault != nil)], text: Layout.table(rows))
  }

  private static func runDelete(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let written = try vaultWithWarnings(arguments).blocking.delete(arguments.value(of: note), base: bases(arguments))
    try output.finish(report: written.json)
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
