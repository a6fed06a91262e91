import EnclaveCrypto

// Each message can follow a sentence that names the file.
extension EnclaveError {
  private static let tryAnotherCopy: String = "Try another copy of the file, or a backup."

  static func badHeader(_ fault: String) -> EnclaveError {
    EnclaveError(.malformedInput, "Its header is damaged: \(fault).", hint: tryAnotherCopy)
  }

  static func badArmor(_ fault: String) -> EnclaveError {
    EnclaveError(.malformedInput, "Its ASCII armor is damaged: \(fault).", hint: tryAnotherCopy)
  }

  static func notAuthentic(_ message: String) -> EnclaveError {
    EnclaveError(.verificationFailed, message, hint: tryAnotherCopy)
  }

  static func notAge(_ message: String = "It is not an age file.") -> EnclaveError {
    EnclaveError(.malformedInput, message, hint: "Check that this is the right file.")
  }

  static func pastLimit(_ message: String) -> EnclaveError {
    EnclaveError(.inputTooLarge, message, hint: "Check that this is the right file.")
  }

  static func mangled(by change: String) -> EnclaveError {
    EnclaveError(
      .malformedInput, "It is a binary file that was damaged by being handled as text: \(change).",
      hint: "Copy the original again in binary mode. ASCII armor survives such handling.")
  }

  static func misuse(_ message: String) -> EnclaveError { EnclaveError(.internalError, message) }
}
