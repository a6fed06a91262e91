import EnclaveCrypto

extension EnclaveError {
  /// What a program reports for whatever reached its top.
  package init(reporting error: any Error) {
    self = error as? EnclaveError ?? EnclaveError(.internalError, "Something unforeseen failed: \(error).")
  }
}
