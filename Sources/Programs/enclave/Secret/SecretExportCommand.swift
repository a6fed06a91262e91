import EnclaveCoding
import EnclaveCommandLine
import EnclaveKeychain

enum SecretExportCommand {
  static let command: Command = Command(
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
