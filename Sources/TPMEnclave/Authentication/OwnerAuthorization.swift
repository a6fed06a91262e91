import EnclaveTPMDriver

extension TPM {
  /// Runs `body` as the TPM's owner. The password is looked for only if one is set.
  func asOwner<Value>(to purpose: String, _ credentials: Credentials, _ body: (Authorization) throws -> Value) throws
    -> Value
  {
    let demand = Demand(
      slot: Demand.Slot(kind: .ownerPassword, owner: Array(address.tcti.utf8)),
      message: "The TPM has an owner password, which is needed to \(purpose).",
      hint: "Pass it with --owner-password-file.")
    do {
      guard try state().hasOwnerPassword else { return try body(.empty) }
      return try credentials.answer(demand).use {
        try body(hierarchyAuthorization($0))
      } refusal: {
        EnclaveError(
          .authenticationFailed, "The TPM's owner password is wrong.",
          hint: "It is the password of the TPM itself, not of a key or a login.", tpmCode: $0.tpmCode)
      }
    } catch let error as EnclaveError where error.response == .hierarchyDisabled {
      throw EnclaveError(
        .unavailable, "The TPM's storage hierarchy is turned off.", hint: "Turn it on in the firmware settings.",
        tpmCode: error.tpmCode)
    }
  }
}
