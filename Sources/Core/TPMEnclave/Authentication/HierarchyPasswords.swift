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
      func wrong(_ refusal: EnclaveError) -> EnclaveError {
        EnclaveError(
          .authenticationFailed, "The TPM's \(hierarchy.rawValue) password is wrong.",
          hint: "It is the password of the TPM itself, not of a key or a login.", tpmCode: refusal.tpmCode)
      }
      return try credentials.answer(demand).use(
        { given in
          let readings = given.readings.dropFirst(credentials.refusedReadings(of: demand.slot))
          do {
            return try body(readings.first ?? given)
          } catch let error as EnclaveError where error.response?.isWrongAuthValue == true && readings.count > 1 {
            throw credentials.lackingAnotherReading(of: demand.slot, after: wrong(error))
          }
        }, refusal: wrong)
    } catch let error as EnclaveError where error.response == .hierarchyDisabled {
      throw EnclaveError(
        .unavailable, "The TPM's \(isOwner ? "storage" : "endorsement") hierarchy is turned off.",
        hint: "Turn it on in the firmware settings.", tpmCode: error.tpmCode)
    }
  }
}

extension SecretBytes {
  /// What tpm2-tools makes of a password that starts with `hex:` or `str:`, in an argument or a file.
  var withoutToolsPrefix: SecretBytes {
    if contains("str:", within: 4) { return dropFirst(4) }
    guard contains("hex:", within: 4) else { return self }
    return withUnsafeBytes { SecretBytes(hex: UnsafeRawBufferPointer(rebasing: $0.dropFirst(4))) } ?? self
  }

  /// Each password that this may stand for, likeliest first. tpm2-tools takes a file as it is, where people and our
  /// programs leave out its last line end. Only where a wrong guess costs nothing may they all be tried.
  fileprivate var readings: [SecretBytes] {
    let plain = withoutToolsPrefix
    let others = [plain + SecretBytes("\n"), plain + SecretBytes("\r\n")].filter { $0.count <= 64 }
    return (plain == self || count > 64 ? [plain] : [self, plain]) + others
  }
}
