import EnclavePKI
import FoundationEssentials

/// The certificates of the makers that a server trusts: of TPMs, or of passkeys' authenticators.
public struct EndorsementRoots: Sendable {
  package static let maximumLength: Int = 16 << 20
  package static let tooLarge: EnclaveError = EnclaveError(
    .inputTooLarge, "The roots are over the limit of 16 MiB.", hint: "Check that this is the right file.")

  private let anchors: TrustAnchors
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

  func requireTrusted(
    _ certificate: Certificate, through intermediates: [Certificate], called noun: String, at time: Date
  ) throws {
    func subject(isLeaf: Bool) -> String { isLeaf ? "The \(noun)" : "The certificate of one of the \(noun)'s issuers" }
    switch anchors.verify(certificate, through: intermediates, at: time) {
    case .trusted: break
    case .expired(let date, let isLeaf):
      guard allowsExpiredCertificates else {
        throw Refusal.certificateExpired.error(
          "\(subject(isLeaf: isLeaf)) expired at \(date.ISO8601Format()).", cause: .endorsementExpired,
          hint: "Check this machine's clock. Chips outlive their certificates, so you may choose to allow expired ones."
        )
      }
    case .notValidUntil(let date, let isLeaf):
      throw Refusal.certificateExpired.error(
        "\(subject(isLeaf: isLeaf)) is not valid until \(date.ISO8601Format()).", hint: "Check this machine's clock.")
    case .untrusted(let problem):
      let caveat = skipped.first.map { " Not all the roots could be read. \($0.message)" } ?? ""
      throw Refusal.unknownRoot.error(
        "The \(noun), issued by \(certificate.issuer), does not lead to a trusted root: \(problem)." + caveat,
        hint: "If you trust that maker, add its root and intermediate certificates to the roots.")
    }
  }
}
