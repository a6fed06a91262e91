internal import CEnclaveMU
import EnclaveCrypto

/// What TPM2_Certify returns: a TPM's signed word that it has an object loaded.
package struct Certification: Sendable {
  /// A restricted key signs nothing from outside that starts with this.
  private static let generatedByTPM: UInt32 = 0xFF54_4347

  /// The marshalled TPMS_ATTEST.
  package let statement: [UInt8]
  package let signature: P256Signature
  private let fields: TPMS_ATTEST

  package init(statement: [UInt8], signature: P256Signature) throws {
    self.statement = statement
    self.signature = signature
    fields = try Wire.decode(statement, as: TPMS_ATTEST(), Tss2_MU_TPMS_ATTEST_Unmarshal)
  }

  /// What was certified, or nil unless `attestationKey` signed this, and as a certification.
  package func content(signedBy attestationKey: P256PublicKey) -> (name: [UInt8], nonce: [UInt8])? {
    guard fields.magic == Self.generatedByTPM, fields.type == TPM2_ST_ATTEST_CERTIFY,
      attestationKey.isValidSignature(signature, for: statement)
    else { return nil }
    return (fields.attested.certify.name.content, fields.extraData.content)
  }
}
