import EnclaveSystem
import EnclaveTPMDriver
import EnclaveTPMStructures
import FoundationEssentials

/// The one boot that was last approved under a passcode, beside the present one.
struct ApprovedBoot {
  static let none: EnclaveError = EnclaveError(
    .policyNotMet, "No boot has been approved for this home.", cause: .bootNotApproved
  )
  .leading(to: .needsBootApproval, hint: "Approve this one, which takes the passcode.")

  /// What the approved PCRs hold now.
  let present: PCRValues
  private let approval: [UInt8]

  /// Nil if there is none.
  init?(under passcode: Passcode, in tpm: TPM) throws {
    guard let approval = try tpm.approval(in: passcode.indices.bootIndex()) else { return nil }
    self.approval = approval
    present = try tpm.readPCRs(PCRValues.indices(inApproval: approval))
  }

  func evidence() throws -> BootEvidence {
    guard try present.approval() != approval else { return BootEvidence(values: present) }
    throw EnclaveError(
      .policyNotMet, "This boot is not the approved one, by \(present.indices.asPCRs).", cause: .bootNotApproved,
      facts: EnclaveError.Facts(pcrs: present.indices)
    ).leading(to: .needsBootApproval, hint: "If an update explains that, approve this boot, which takes the passcode.")
  }
}

extension TPM {
  /// Nil unless that very index is there, is written, and can be read.
  fileprivate func approval(in index: NVArea) throws -> [UInt8]? {
    guard try readIndex(at: index.handle) == index else { return nil }
    do { return try read(index) } catch let error as EnclaveError where error.response == .badAuthorization {
      return nil
    }
  }
}

extension Enclave {
  /// Approves one boot for all the home's keys that have `BootAuthority.approved`, and revokes the one before. It takes
  /// the passcode, and works whatever the PCRs hold.
  ///
  /// - Parameters:
  ///   - pcrs: The PCRs to approve as they are now.
  ///   - values: More PCRs, each with the 32 bytes that it will hold.
  ///   - context: Where the passcode comes from, and for the first approval any owner password.
  public func approveBoot(pcrs: Set<Int> = [], values: [Int: Data] = [:], context: AuthenticationContext? = nil)
    async throws
  {
    try await BlockingPool.run { try blocking.approveBoot(pcrs: pcrs, values: values, context: context) }
  }
}

extension Enclave.Blocking {
  /// Approves one boot for the home, and revokes the one before.
  public func approveBoot(pcrs: Set<Int> = [], values: [Int: Data] = [:], context: AuthenticationContext? = nil) throws
  {
    _ = try approvedValues(pcrs: pcrs, values: values, context: context)
  }

  /// The same, and says what it approved.
  package func approvedValues(pcrs: Set<Int>, values: [Int: Data], context: AuthenticationContext?) throws -> PCRValues
  {
    let credentials = Credentials(context)
    return try enclave.withUnlocker(credentials) { unlocker in
      let (tpm, indices) = (unlocker.prover.tpm, unlocker.passcode.indices)
      let state = try PCRValues(reading: pcrs, expecting: values, read: tpm.requirePCRs)
      let answer = try credentials.answer(
        unlocker.passcode.demand("Approving a boot, by \(state.indices.asPCRs), takes the passcode."))
      // The lock keeps a removal of the passcode from leaving the index behind.
      try unlocker.tokens.whileLocked {
        let index = try writableBootIndex(unlocker, credentials)
        let secret: Prover.Secret = { try unlocker.withPasscode(answer, $1) }
        try unlocker.prover.satisfying(indices.bootPolicy().path { _ in true }, secret: secret) {
          try tpm.write(state.approval(), to: index, $0.authorization(isLastUse: true))
        }
      }
      return state
    }
  }

  /// One that holds no approval is defined afresh, since someone else may have defined it, with a password.
  private func writableBootIndex(_ unlocker: Unlocker, _ credentials: Credentials) throws -> NVArea {
    let (tpm, index) = (unlocker.prover.tpm, try unlocker.passcode.indices.bootIndex())
    if try tpm.approval(in: index) != nil { return index }
    guard try unlocker.passcode.isAlive(in: tpm) else { throw Passcode.notSet }
    let leftover = try tpm.oursOrFree(index)
    try tpm.asOwner(to: "make room for the approved boot", credentials) { owner in
      if let leftover { try tpm.undefine(leftover, owner: owner) }
      try tpm.define(index, authValue: .empty, owner: owner, cover: unlocker.prover.session())
      try tpm.end(owner)
    }
    return try index.unwritten()
  }
}
