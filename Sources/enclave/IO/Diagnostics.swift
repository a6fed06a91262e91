import EnclaveCommandLine
import EnclaveCrypto
import EnclaveSystem

/// Errors and warnings, on standard error. If that cannot be written, the exit status is all that is left to say.
enum Diagnostics {
  static func report(_ error: EnclaveError, status: Int32, asJSON: Bool) {
    write(asJSON ? (["error": error.json(status: status)] as JSON).text + "\n" : text(error, lead: "enclave"))
  }

  static func warn(_ error: EnclaveError) { write(text(error, lead: "enclave: warning")) }

  static func write(_ text: String) { try? FileDescriptor.standardError.write(Array(text.utf8)) }

  private static func text(_ error: EnclaveError, lead: String) -> String {
    "\(lead): \(error.message.printable)\n" + (error.hint.map { "hint: \($0.printable)\n" } ?? "")
  }
}

extension EnclaveError {
  func json(status: Int32) -> JSON {
    [
      "code": .string(code.description), "status": .integer(Int(status)), "message": .string(message),
      "hint": JSON(hint), "tpmCode": tpmCode.map { .integer(Int($0)) } ?? .null,
    ]
  }

  /// The same failure, saying where in the input it arose.
  func located(_ place: String) -> EnclaveError {
    EnclaveError(code, "\(place): \(message)", hint: hint, tpmCode: tpmCode)
  }
}
