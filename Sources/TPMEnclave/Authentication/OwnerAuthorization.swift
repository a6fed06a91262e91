import EnclaveTPMDriver

extension TPM {
  /// Runs `body` as the TPM's owner. The password is looked for only if one is set.
  func asOwner<Value>(
    to purpose: String, context: AuthenticationContext?, _ body: (Authorization) throws -> Value
  ) throws -> Value {
    var password = SecretBytes.empty
    if try state().hasOwnerPassword {
      guard let given = context?.credentials.known(CredentialRequest(.ownerPassword, message: "")) else {
        throw EnclaveError(
          .authenticationRequired, "The TPM has an owner password, which is needed to \(purpose).",
          hint: "Pass it with --owner-password-file.")
      }
      password = given
    }
    do {
      return try body(hierarchyAuthorization(password))
    } catch let error as EnclaveError where error.response == .badAuthorization {
      throw EnclaveError(
        .authenticationFailed, "The TPM's owner password is wrong.",
        hint: "It is the password of the TPM itself, not of a key or a login.", tpmCode: error.tpmCode)
    } catch let error as EnclaveError where error.response == .hierarchyDisabled {
      throw EnclaveError(
        .unavailable, "The TPM's storage hierarchy is turned off.", hint: "Turn it on in the firmware settings.",
        tpmCode: error.tpmCode)
    }
  }
}
