import EnclaveCoding
import EnclaveCommandLine
import EnclaveKeychain

enum SecretTransferCommands {
  static let export: Command = Command(
    "export", "Write the secrets that may leave this device to a file under a password.",
    details: """
      It leaves out this-device-only and when-passcode-set items, and says how many. It names each item that is lost, \
      damaged or stranded, and writes the rest. For one that is damaged or stranded, it then exits as 'get' would.
      Even with --force it exits 4 rather than replace a wallet's backup, or an export that holds more. Only items that \
      were deleted from this keychain may be missing.
      """,
    parameters: [.backupDestination, .backupPasswordFile, .force],
    examples: [.init("Export them", "enclave secret export -o secrets.age --backup-password-file words.txt")],
    action: runExport)

  static let `import`: Command = Command(
    "import", "Add all the secrets of an export, with their rules, or none.",
    parameters: [source, .backupPasswordFile, replace, .output], rules: [.outputNeedsJSON],
    examples: [.init("Import them", "enclave secret import secrets.age --backup-password-file words.txt --force")],
    action: runImport)

  private static let source: Parameter = .operand("BACKUP", "What 'secret export' wrote.", completion: .file).required
  private static let replace: Parameter = .flag("--force", "Replace items that exist. Also let -o replace a file.")

  private static func runExport(_ arguments: Arguments) throws {
    let path = try arguments.backupPath()
    let isStandardOutput = arguments[.backupDestination] == "-"
    guard !isStandardOutput || !arguments.has(.json) else {
      throw arguments.path.usageError("With -o -, the export and the report of --json would share standard output.")
    }
    let request = "The export needs a password. Guesses at it have no limit, so choose a long one."
    let report = try Output.suggestingForce {
      try arguments.keychain().export(
        to: path, replacing: arguments.has(.force), allowingPartial: true, context: arguments.context()
      ) {
        try arguments.backupPassword(isNew: true, request)
      }
    }
    warnOfOmissions(in: report, arguments)
    if arguments.has(.json) { try Output.standard.finish(line: report.json.text) }
    guard let first = report.unreadable.first else { return }
    let count = report.unreadable.count
    throw EnclaveError(
      first.error.code,
      "The export was written, but lacks \(count) \(count == 1 ? "item" : "items") that would not open.",
      hint: "Keep any earlier export too. 'enclave doctor' says what is wrong with each.")
  }

  private static func warnOfOmissions(in report: Keychain.ExportReport, _ arguments: Arguments) {
    if report.deviceOnlyCount > 0 {
      let count = report.deviceOnlyCount
      arguments.warn(
        "\(count) \(count == 1 ? "item" : "items") may not leave this device, and stayed behind.", hint: nil)
    }
    for name in report.lost {
      arguments.warn("The secret \(name) was lost with its passcode, and is left out.", hint: nil)
    }
    for fault in report.unreadable { arguments.warn(fault.error) }
    for name in report.dropped {
      arguments.warn(
        "The secret \(name) was deleted from the keychain, and is now gone from the export too.", hint: nil)
    }
    if report.exportedCount == 0 { arguments.warn("The export holds no items.", hint: "Check --home and --tpm.") }
  }

  private static func runImport(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let count: Int
    do {
      // The export states the rules, as --require would.
      count = try arguments.keychain().import(
        from: arguments.readablePath(source), replacing: arguments.has(replace),
        offering: arguments.has(.passwordFile) ? .password : [], context: arguments.context()
      ) { try arguments.backupPassword(isNew: false, "The export needs its password.") }
    } catch let error as EnclaveError where error.cause == .unusedPassword {
      throw error.leading(hint: "Items keep the rules that they were exported with. Leave out --password-file.")
    }
    try output.finish(report: ["imported": .integer(count)])
  }
}

extension Keychain.ExportReport {
  fileprivate var json: JSON {
    [
      "exported": .integer(exportedCount), "deviceOnly": .integer(deviceOnlyCount),
      "lost": .array(lost.map { .object($0.members) }),
      "unreadable": .array(unreadable.map { $0.name.json(with: $0.error) }),
      "dropped": .array(dropped.map { .object($0.members) }),
    ]
  }
}
