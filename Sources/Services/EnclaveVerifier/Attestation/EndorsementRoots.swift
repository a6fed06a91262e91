import EnclavePKI
import FoundationEssentials

/// The certificates of the makers that a server trusts: of TPMs, or of passkeys' authenticators.
public struct EndorsementRoots: Sendable {
  package static let maximumLength: Int = 16 << 20
  package static let tooLarge: EnclaveError = EnclaveError(
    .inputTooLarge, "The roots are over the limit of 16 MiB.", hint: "Check that this is the right file.")
  package static let listsTooLarge: EnclaveError = EnclaveError(
    .inputTooLarge, "A file of revocation lists is over the limit of 16 MiB.",
    hint: "Check that this is the right file.")

  private let anchors: TrustAnchors
  private var lists: [RevocationList] = []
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

  /// Holds every chain to these lists too. A certificate whose issuer has none is accepted. One whose issuer's lists are
  /// all out of date is refused, so fetch them afresh.
  ///
  /// - Parameter file: One X.509 revocation list in DER, or several in PEM. Up to 16 MiB.
  public mutating func addRevocationLists(_ file: Data) throws { try addRevocationLists(file, describedAs: "the file") }

  package mutating func addRevocationLists(_ file: Data, describedAs subject: String) throws {
    guard file.count <= Self.maximumLength else { throw Self.listsTooLarge }
    lists += try RevocationList.all(in: file, describedAs: subject)
  }

  package func hasList(for certificate: Certificate) -> Bool { lists.contains { $0.covers(certificate) } }

  func requireTrusted(
    _ certificate: Certificate, through intermediates: [Certificate], called noun: String, at time: Date
  ) throws {
    func subject(isLeaf: Bool) -> String { isLeaf ? "The \(noun)" : "The certificate of one of the \(noun)'s issuers" }
    switch anchors.verify(certificate, through: intermediates, at: time, lists: lists) {
    case .trusted: break
    case .revoked(let isLeaf):
      throw Refusal.certificateRevoked.error("\(subject(isLeaf: isLeaf)) has been revoked by its maker.")
    case .staleList(let date):
      throw Refusal.unfitRevocationList.error(
        "A revocation list for the \(noun)'s chain ran out at \(date.ISO8601Format()).",
        hint: "Fetch it again from its maker, and check this machine's clock.")
    case .unsignedList:
      throw Refusal.unfitRevocationList.error(
        "A revocation list for the \(noun)'s chain is not signed by the issuer that it names.",
        hint: "Fetch it again from its maker.")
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
