import EnclaveCoding
import EnclaveCommandLine
import EnclaveSystem
import EnclaveVault

/// One run of a vault's command: the vault, where the result goes, and the warnings, which reach a program as they do a
/// person.
struct VaultRun {
  /// What a command's output tells.
  enum Disclosure {
    case nothing
    case names
    case contents
  }

  let arguments: Arguments
  let vault: Vault
  let output: Output
  let passphrases: [SecretBytes]
  private let warnings: Monitor<[EnclaveError]>

  /// Makes a command's action. One that does not open the vault reads no secret, so that none can make it fail.
  static func action(
    disclosing disclosure: Disclosure = .nothing, opensVault: Bool = true,
    _ body: @escaping @Sendable (VaultRun) throws -> Void
  ) -> @Sendable (Arguments) throws -> Void {
    { arguments in
      let run = try VaultRun(arguments, disclosing: disclosure, opensVault: opensVault)
      do { try body(run) } catch { throw run.ending(with: EnclaveError(reporting: error)) }
      // The result was no object, and so had no room for them.
      let rest = run.takeWarnings()
      if !rest.isEmpty { Diagnostics.write((["warnings": .array(rest)] as JSON).text + "\n") }
    }
  }

  private init(_ arguments: Arguments, disclosing disclosure: Disclosure, opensVault: Bool) throws {
    let path = try arguments.value(of: .vault)
    try Self.requireOutput(outside: path, arguments, checksRedirection: disclosure != .nothing)
    output = try Output(arguments, isSecret: disclosure == .contents)
    passphrases =
      opensVault ? try arguments.all(.passphraseFile).map { try arguments.secret(.passphraseFile, at: $0) } : []
    var vault = try Vault(
      path: path, enclave: arguments.enclave(), passphrases: passphrases,
      context: opensVault ? arguments.context() : nil)
    let warnings = Monitor<[EnclaveError]>([])
    vault.onWarning = { warning in warnings.withLock { $0.append(warning) } }
    self.arguments = arguments
    self.vault = vault
    self.warnings = warnings
  }

  /// Writes a report, with the warnings so far as its last member.
  func finish(report: JSON, text: @autoclosure () -> String = "") throws {
    guard case .object(let members) = report else { return try output.finish(report: report, text: text()) }
    let warnings = takeWarnings()
    try output.finish(report: .object(members + [("warnings", .array(warnings))]), text: text())
  }

  /// Shows the warnings to a person, or under `--json` returns them.
  private func takeWarnings() -> [JSON] {
    let taken = warnings.withLock { all in
      defer { all = [] }
      return all
    }
    var seen: Set<EnclaveError> = []
    let distinct = taken.filter { seen.insert($0).inserted }
    for warning in distinct { arguments.warn(warning) }
    return arguments.has(.json) ? distinct.map { $0.json(status: $0.code.exitStatus) } : []
  }

  /// Under `--json`, the warnings go beside the error, so that standard error stays one object.
  private func ending(with failure: EnclaveError) -> any Error {
    let rest = takeWarnings()
    guard !rest.isEmpty else { return failure }
    let status = failure.code.exitStatus
    Diagnostics.write((["error": failure.json(status: status), "warnings": .array(rest)] as JSON).text + "\n")
    return Ending(status: status)
  }

  private static func requireOutput(outside vault: String, _ arguments: Arguments, checksRedirection: Bool) throws {
    // An empty path is refused by name later, and must not pass for the current folder here.
    guard !vault.isEmpty else { return }
    let reason = "is inside the vault, where a sync would carry the plaintext away."
    if let path = arguments[.output], path != "-" {
      if Files.isInside(path, folder: vault) { throw arguments.path.usageError("-o \(reason)") }
    } else if checksRedirection, Output.standard.isFile, Files.isInside("/dev/stdout", folder: vault) {
      throw arguments.path.usageError("The file that standard output goes to \(reason)")
    }
  }
}
