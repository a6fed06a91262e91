import EnclaveTPMStructures

extension EnclaveKey {
  /// Throws if no credential could make this key work. It needs none itself, and spends no try.
  package func checkUsable(context: AuthenticationContext?) throws {
    let credentials = Credentials(context)
    try enclave.withTPM(credentials) { tpm in
      _ = try load(into: tpm, lookingFirst: true, credentials)
      if try file.guards.passcode?.isAlive(in: tpm) == false { throw passcodeIsGone }
      if let changed = try file.guards.pcrs.flatMap(tpm.changedPCRs) { throw changed }
    }
  }

  /// Throws if the key takes a fingerprint alone, and none could ever open it. A service that is only down passes.
  package func checkApprovable() throws {
    guard hasPresenceBranch, !accessControl.rules.user.takesEither else { return }
    do {
      try requireBinding(from: PresenceConnection.open(enclave))
    } catch let error as EnclaveError where error.code != .policyNotMet {}
  }

  /// Whether the key's passcode is known to have been removed from the key's own TPM. An unreachable TPM tells nothing.
  package func hasLostPasscode() throws -> Bool {
    guard let record = passcodeRecord else { return false }
    do {
      return try enclave.withTPM { try !record.passcode.isAlive(in: $0) && record.belongs(to: $0) }
    } catch is EnclaveError {
      return false
    }
  }
}
