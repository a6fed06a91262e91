internal import CEnclaveESAPI
import EnclaveCrypto

extension TPM {
  private static let lockout: Handle = Handle(reference: ESYS_TR_RH_LOCKOUT)

  /// Clears the count of wrong guesses. One wrong password blocks this command for a long time.
  package func resetLockout(password: SecretBytes) throws {
    let authorization = try hierarchyAuthorization(password)
    try call("reset its lockout") { esapi in
      if authorization.isSalted { try esapi.requireIntact(authorization.session) }
      try esapi.authorized(authorization, for: Self.lockout) { session in
        try esapi.check(
          Esys_DictionaryAttackLockReset(esapi.context, ESYS_TR_RH_LOCKOUT, session, ESYS_TR_NONE, ESYS_TR_NONE))
      }
    }
  }

  /// Sets the limits on guessing, and then the password that guards them, on a TPM that has none yet.
  package func protectLockout(
    with password: SecretBytes, tries: UInt32, recoverySeconds: UInt32, lockoutSeconds: UInt32, cover: Session
  ) throws {
    // A policy is a second way to authorize the hierarchy, which a password would leave open.
    try call("clear its lockout policy") {
      var noPolicy = TPM2B_DIGEST()
      try $0.check(
        Esys_SetPrimaryPolicy(
          $0.context, ESYS_TR_RH_LOCKOUT, ESYS_TR_PASSWORD, ESYS_TR_NONE, ESYS_TR_NONE, &noPolicy, TPM2_ALG_NULL))
    }
    try call("set its limits on guessing") {
      try $0.check(
        Esys_DictionaryAttackParameters(
          $0.context, ESYS_TR_RH_LOCKOUT, ESYS_TR_PASSWORD, ESYS_TR_NONE, ESYS_TR_NONE, tries, recoverySeconds,
          lockoutSeconds))
    }
    try call("set its lockout password") { esapi in
      try esapi.sending(password, under: cover, .empty, for: Self.lockout) { password, first, second in
        try esapi.check(
          Esys_HierarchyChangeAuth(esapi.context, ESYS_TR_RH_LOCKOUT, first, second, ESYS_TR_NONE, password))
      }
    }
  }

  /// Proves a hierarchy's password, for as many commands as this connection needs. An unsalted session would let
  /// whoever recorded the bus guess it offline.
  package func hierarchyAuthorization(_ password: SecretBytes) throws -> Authorization {
    guard !password.isEmpty else { return .empty }
    try Self.requireFitForHierarchy(password)
    let saltKey = try createSaltKey()
    let session = try startSession(saltedTo: saltKey)
    try flush(saltKey)
    return session.authorization(proving: password)
  }

  package static func requireFitForHierarchy(_ password: SecretBytes) throws {
    guard password.count <= 64 else {
      throw EnclaveError(
        .authenticationFailed, "That cannot be the TPM's password: it is longer than 64 bytes.",
        hint: "Give the password's own bytes, not their hex or base64 form.")
    }
  }
}
