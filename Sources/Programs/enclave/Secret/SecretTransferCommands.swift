import EnclaveCoding
import EnclaveCommandLine
import EnclaveKeychain

enum SecretTransferCommands {
  static let export: Command = Command(
    "export", "Write the secrets that may leave this device to a file under a password.",
    details: "It leaves out this-device-only and when-passcode-set items, and says how many.",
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
      try arguments.keychain().export(to: path, replacing: arguments.has(.force), context: arguments.context()) {
        try arguments.backupPassword(isNew: true, request)
      }
    }
    if report.deviceOnlyCount > 0 {
      let count = report.deviceOnlyCount
      arguments.warn(
        "\(count) \(count == 1 ? "item" : "items") may not leave this device, and stayed behind.", hint: nil)
    }
    for name in report.lost {
      arguments.warn("The secret \(name) was lost with its passcode, and is left out.", hint: nil)
    }
    guard arguments.has(.json) else { return }
    let summary: JSON = [
      "exported": .integer(report.exportedCount), "deviceOnly": .integer(report.deviceOnlyCount),
      "lost": .array(report.lost.map { .object($0.members) }),
    ]
    try Output.standard.finish(line: summary.text)
  }

  private static func runImport(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let count = try arguments.keychain().import(
      from: arguments.readablePath(source), replacing: arguments.has(replace), context: arguments.context()
    ) { try arguments.backupPassword(isNew: false, "The export needs its password.") }
    try output.finish(report: ["imported": .integer(count)])
  }
}
