import FoundationEssentials

/// Which of its maker's certificates a TPM shows when it enrols a key.
public struct Endorsement: Sendable {
  /// The one for the P-256 endorsement key if the TPM has it, and else the one for the RSA key.
  public static let automatic: Endorsement = Endorsement(isRSA: nil, file: nil)
  /// The one for the RSA 2048 endorsement key.
  public static let rsa2048: Endorsement = Endorsement(isRSA: true, file: nil)
  /// The one for the P-256 endorsement key.
  public static let p256: Endorsement = Endorsement(isRSA: false, file: nil)

  /// A certificate that the maker publishes and the TPM does not hold, in PEM or DER. Intermediates may come with it.
  public static func certificate(_ file: Data) -> Endorsement { Endorsement(isRSA: nil, file: file) }

  let isRSA: Bool?
  let file: Data?
}
