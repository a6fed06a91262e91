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

  private func checkEndorsement(against roots: EndorsementRoots, at time: Date) throws {
    func subject(isLeaf: Bool) -> String {
      isLeaf ? "The endorsement certificate" : "The certificate of one of the endorsement certificate's issuers"
    }
    switch roots.anchors.verify(certificate, through: intermediates, at: time) {
    case .trusted: break
    case .expired(let date, let isLeaf):
      guard roots.allowsExpiredCertificates else {
        throw Refusal.certificateExpired.error(
          "\(subject(isLeaf: isLeaf)) expired at \(date.ISO8601Format()).", cause: .endorsementExpired,
          hint: "Check this machine's clock. Chips outlive their certificates, so you may choose to allow expired ones."
        )
      }
    case .notValidUntil(let date, let isLeaf):
      throw Refusal.certificateExpired.error(
        "\(subject(isLeaf: isLeaf)) is not valid until \(date.ISO8601Format()).", hint: "Check this machine's clock.")
    case .untrusted(let problem):
      let caveat = roots.skipped.first.map { " Not all the roots could be read. \($0.message)" } ?? ""
      throw Refusal.unknownRoot.error(
        "The endorsement certificate, issued by \(certificate.issuer), does not lead to a trusted root: \(problem)."
          + caveat,
        hint: "If you trust that maker, add its root and intermediate certificates to the roots.")
    }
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

/// The certificates of the TPM makers that a server trusts.
public struct EndorsementRoots: Sendable {
  package static let maximumLength: Int = 16 << 20
  package static let tooLarge: EnclaveError = EnclaveError(
    .inputTooLarge, "The roots are over the limit of 16 MiB.", hint: "Check that this is the right file.")

  let anchors: TrustAnchors
  /// What is wrong with each part of the file that could not be read, up to 100 of them. Tell whoever keeps the file.
  public let skipped: [EnclaveError]
  /// Whether to accept an endorsement certificate that has expired, or whose issuer's has. It is false at first.
  ///
  /// Chips outlive their certificates, which cannot be renewed. But a maker need not guard an expired issuer's key.
  public var allowsExpiredCertificates: Bool = false

  /// Reads certificates in PEM, in DER, or both. Each is trusted as it stands, so an intermediate needs no root.
  ///
  /// It throws only if none can be read, and lists in ``skipped`` any others that cannot.
  public init(pem: Data) throws {
    guard pem.count <= Self.maximumLength else { throw Self.tooLarge }
    let subject = "the roots"
    let file = try CertificateFile(pem, describedAs: subject)
    anchors = try TrustAnchors(file.certificates)
    skipped = file.flaws.map { $0.error(in: subject) }
  }
}
