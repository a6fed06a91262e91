import EnclaveTPMDriver

// A hierarchy's password is looked for only if one is set.
extension TPM {
  /// Runs `body` as the TPM's owner.
  func asOwner<Value>(to purpose: String, _ credentials: Credentials, _ body: (Authorization) throws -> Value) throws
    -> Value
  {
    try withPassword(.owner, to: purpose, credentials) { try body(hierarchyAuthorization($0)) }
  }

  /// Lends `body` the endorsement password, which is empty on most machines.
  func withEndorsementPassword<Value>(_ credentials: Credentials, _ body: (SecretBytes) throws -> Value) throws -> Value
  {
    try withPassword(.endorsement, to: "use its endorsement key", credentials) {
      try Self.requireFitForHierarchy($0)
      return try body($0)
    }
  }

  private enum Hierarchy: String {
    case owner, endorsement
  }

  private func withPassword<Value>(
    _ hierarchy: Hierarchy, to purpose: String, _ credentials: Credentials, _ body: (SecretBytes) throws -> Value
  ) throws -> Value {
    let isOwner = hierarchy == .owner
    let demand = Demand(
      slot: Demand.Slot(kind: isOwner ? .ownerPassword : .endorsementPassword, owner: Array(address.tcti.utf8)),
      message: "The TPM has an \(hierarchy.rawValue) password, which is needed to \(purpose).",
      cause: isOwner ? .needsOwnerPassword : .needsEndorsementPassword)
    do {
      let state = try state()
      guard isOwner ? state.hasOwnerPassword : state.hasEndorsementPassword else { return try body(.empty) }
      return try credentials.answer(demand).use(body) {
        EnclaveError(
          .authenticationFailed, "The TPM's \(hierarchy.rawValue) password is wrong.",
          hint: "It is the password of the TPM itself, not of a key or a login.", tpmCode: $0.tpmCode)
      }
    } catch let error as EnclaveError where error.response == .hierarchyDisabled {
      throw EnclaveError(
        .unavailable, "The TPM's \(isOwner ? "storage" : "endorsement") hierarchy is turned off.",
        hint: "Turn it on in the firmware settings.", tpmCode: error.tpmCode)
    }
  }
}
