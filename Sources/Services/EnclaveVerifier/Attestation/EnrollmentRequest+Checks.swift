import EnclaveEnrollment
import EnclavePKI
import EnclaveTPMStructures
import FoundationEssentials

extension EnrollmentRequest {
  /// Refuses claims that would prove nothing even if the response bore them out.
  func check(against roots: EndorsementRoots, at time: Date) throws {
    try checkEndorsement(against: roots, at: time)
    try checkAttestationKey()
    try checkKey()
  }

  func endorsementHash() throws -> [UInt8] { try HashAlgorithm.sha256.hash(certificate.key?.material ?? []) }

  private func checkEndorsement(against roots: EndorsementRoots, at time: Date) throws {
    try roots.requireTrusted(certificate, through: intermediates, called: "endorsement certificate", at: time)
    // A root may issue other certificates too, for keys that are in no TPM.
    guard certificate.mayBeForEndorsementKey else {
      throw Refusal.wrongCertificate.error("The certificate was issued for something other than an endorsement key.")
    }
    guard certificate.key == endorsementKey.certifiableKey else {
      throw Refusal.wrongCertificate.error("The certificate is for another endorsement key.")
    }
    guard endorsementKey.isEndorsementKey else {
      throw Refusal.unfitEndorsementKey.error(
        "The endorsement key is not a restricted key for decryption, with SHA-256 or SHA-384, and AES-128 or AES-256.")
    }
  }

  private func checkAttestationKey() throws {
    let attributes = attestationKey.attributes
    guard attributes.isSuperset(of: [.restricted, .sign]), !attributes.contains(.decrypt) else {
      throw Refusal.attestationKeyNotRestricted.error(
        "The attestation key is not a restricted signing key, so it could sign what its TPM never said.")
    }
    // An imported key activates a credential like any other, and its owner can then certify anything in software.
    guard attributes.isSuperset(of: .confined) else {
      throw Refusal.attestationKeyNotConfined.error("The attestation key was imported into its TPM, or can leave it.")
    }
  }

  private func checkKey() throws {
    let hint = "Enrol a signing key that this package made inside the TPM."
    guard key.attributes.isSuperset(of: .confined) else {
      throw Refusal.keyNotConfined.error("The key was imported into its TPM, or can leave it.", hint: hint)
    }
    guard key.ecdsaHash != nil else { throw Refusal.keyCannotSign.error("The key is not for signing.", hint: hint) }
    // A key that claims no access control promises nothing more, so one from another tool will do.
    guard let policy = claim.policy else { return }
    guard key.attributes.subtracting([.sign, .decrypt]) == claim.rules.attributes else {
      throw Refusal.policyBypass.error(
        "The key's attributes are not those of the access control that it claims, so its policy may not bind.",
        hint: hint)
    }
    guard key.authPolicy == policy.digest else {
      throw Refusal.policyMismatch.error(
        "The key's policy is not that of the access control that it claims.", hint: hint)
    }
  }
}
