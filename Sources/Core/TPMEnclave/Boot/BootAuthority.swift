import EnclaveCoding
import EnclavePKI
import EnclaveTPMStructures
import FoundationEssentials

/// Who says which boots a key works in. Neither kind can waive the rest of a key's access control.
public struct BootAuthority: Hashable, Sendable, CustomStringConvertible {
  package let rule: BootRule

  package init(_ rule: BootRule) { self.rule = rule }

  /// What `Enclave.approveBoot` last approved for the home. Such a key is lost when the passcode is removed.
  public static let approved: BootAuthority = BootAuthority(.approved)

  /// Whatever PCR values a key has signed, as a distribution's does for each kernel. No signature can be taken back.
  ///
  /// The signatures are read from systemd's `tpm2-pcr-signature.json`, or from the files that `ENCLAVE_BOOT_SIGNATURES` names.
  ///
  /// - Parameter publicKey: RSA in PEM or DER, or P-256 in any usual form.
  /// - Returns: The authority.
  public static func signed(by publicKey: some DataProtocol) throws -> BootAuthority {
    let der = (try? PEMBlock.all(unwrapping: publicKey))?.first?.bytes ?? Array(publicKey)
    if let key = RSAPublicKey(der: der) { return BootAuthority(.signed(try BootSigner(.rsa(key)))) }
    if case .rsa(let key)? = Certificate(startOf: der[...])?.key {
      return BootAuthority(.signed(try BootSigner(.rsa(key))))
    }
    let key = try P256PublicKey(parsing: Data(publicKey))
    return BootAuthority(.signed(try BootSigner(.ecdsa(.p256, key.point))))
  }

  /// `approved`, or the signer's fingerprint as systemd writes it.
  public var description: String { rule.name }
}
