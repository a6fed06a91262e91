import EnclavePKI
import FoundationEssentials

/// The certificates of the TPM makers that a server trusts.
public struct EndorsementRoots: Sendable {
  package static let maximumLength: Int = 16 << 20
  package static let tooLarge: EnclaveError = EnclaveError(
    .inputTooLarge, "The roots are over the limit of 16 MiB.", hint: "Check that this is the right file.")

  let anchors: TrustAnchors

  /// Reads certificates in PEM, or in DER. Each is trusted as it stands, so an intermediate needs no root.
  public init(pem: Data) throws {
    guard pem.count <= Self.maximumLength else { throw Self.tooLarge }
    anchors = try TrustAnchors(Certificate.all(in: pem, describedAs: "the roots"))
  }
}
