import EnclaveCoding
import EnclaveCommandLine
import EnclaveCrypto
import EnclaveSystem
import TPMEnclave

/// Errors and warnings, on standard error. If that cannot be written, the exit status is all that is left to say.
enum Diagnostics {
  static func report(_ error: EnclaveError, status: Int32, asJSON: Bool) {
    write(text(of: error, status: status, asJSON: asJSON))
  }

  static func text(of error: EnclaveError, status: Int32, asJSON: Bool) -> String {
    asJSON
      ? (["error": error.json(status: status)] as JSON).text + "\n"
      : text(error.message, error.commandHint, lead: "enclave")
  }

  static func write(_ text: String) { try? FileDescriptor.standardError.write(Array(text.utf8)) }

  fileprivate static func text(_ message: String, _ hint: String?, lead: String) -> String {
    "\(lead): \(message.printable)\n" + (hint.map { "hint: \($0.printable)\n" } ?? "")
  }
}

extension Arguments {
  /// Says nothing under `--json`, where the report has to carry the same fact.
  func warn(_ message: String, hint: String?) {
    if !has(.json) { Diagnostics.write(Diagnostics.text(message, hint, lead: "enclave: warning")) }
  }

  func warn(_ error: EnclaveError) { warn(error.message, hint: error.commandHint) }

  func warnOfFallBack() {
    guard !Self.hasWarnedOfFallBack.withLock({ exchange(&$0, with: true) }) else { return }
    warn("This machine has no TPM, so the simulator is used, which protects nothing.", hint: nil)
  }

  private static let hasWarnedOfFallBack: Monitor<Bool> = Monitor(false)

  /// What a person should know after a success. Scripts get silence.
  func advise(_ lines: String...) {
    guard !has(.json), FileDescriptor.standardError.isTerminal else { return }
    Diagnostics.write(lines.map { $0.printable + "\n" }.joined())
  }
}

extension EnclaveError {
  func json(status: Int32) -> JSON {
    .object(
      [
        ("code", .string(code.description)), ("status", .integer(Int(status))), ("message", .string(message)),
        ("hint", JSON(commandHint)), ("tpmCode", tpmCode.map { .integer(Int($0)) } ?? .null),
      ] + (reason.map { [("reason", .string($0))] } ?? []))
  }

  /// The same failure, saying where in the input it arose.
  func located(_ place: String) -> EnclaveError {
    prefixed("\(place):")
  }
}

/// New secrets that came from a file, and that nobody could type. A script may mean to use such a one, so it is allowed.
enum Untypable {
  private static let seen: Monitor<Bool> = Monitor(false)

  static var wasSeen: Bool { seen.withLock { $0 } }

  static func report(_ kind: CredentialRequest.Kind, _ obstacle: String, isQuiet: Bool) {
    seen.withLock { $0 = true }
    guard !isQuiet else { return }
    Diagnostics.write(
      Diagnostics.text(
        "Nobody could type the new \(kind): it \(obstacle).",
        "Only that very file will do. If that is not what you meant, save one line as UTF-8, and replace the \(kind).",
        lead: "enclave: warning"))
  }
}
