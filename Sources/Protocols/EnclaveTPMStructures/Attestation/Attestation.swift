package import CEnclaveMU
import EnclaveCrypto
import EnclavePKI

/// What TPM2_Certify returns: a TPM's signed word that it has an object loaded.
package struct Certification: Sendable {
  /// A restricted key signs nothing from outside that starts with this.
  private static let generatedByTPM: UInt32 = 0xFF54_4347

  /// The marshalled TPMS_ATTEST.
  package let statement: [UInt8]
  package let signature: P256Signature

  package init(statement: [UInt8], signature: P256Signature) throws {
    self.statement = statement
    self.signature = signature
    _ = try Wire.decode(statement, as: TPMS_ATTEST(), Tss2_MU_TPMS_ATTEST_Unmarshal)
  }

  /// What was certified, or nil unless `attestationKey` signed this, and as a certification.
  package func content(signedBy attestationKey: P256PublicKey) -> (name: [UInt8], nonce: [UInt8])? {
    attestationKey.isValidSignature(signature, for: statement) ? Self.content(of: statement) : nil
  }

  /// The same, for a caller that has checked the signature.
  package static func content(of statement: [UInt8]) -> (name: [UInt8], nonce: [UInt8])? {
    guard let fields = try? Wire.decode(statement, as: TPMS_ATTEST(), Tss2_MU_TPMS_ATTEST_Unmarshal),
      fields.magic == generatedByTPM, fields.type == TPM2_ST_ATTEST_CERTIFY
    else { return nil }
    return (fields.attested.certify.name.content, fields.extraData.content)
  }
}

/// A secret that a TPM gives up only if it holds both an endorsement key and the object of a certain Name.
package struct WrappedCredential: Sendable {
  /// The marshalled TPM2B_ID_OBJECT.
  package let blob: [UInt8]
  /// The marshalled TPM2B_ENCRYPTED_SECRET.
  package let seed: [UInt8]

  package init(blob: [UInt8], seed: [UInt8]) throws {
    self.blob = blob
    self.seed = seed
    _ = try fields()
  }

  /// TPM2_MakeCredential in software (part 1, chapter 24).
  package init(wrapping secret: SecretBytes, for endorsementKey: PublicArea, objectName: [UInt8]) throws {
    var sized = try TPM2B_DIGEST(secret)
    defer { withUnsafeMutableBytes(of: &sized, SecretBytes.wipe) }
    let wrapped = try OuterWrap(
      Wire.encodeSecret(&sized, Tss2_MU_TPM2B_DIGEST_Marshal), for: endorsementKey, objectName: objectName,
      label: "IDENTITY")
    try self.init(
      blob: Wire.encode(TPM2B_ID_OBJECT(wrapped.content), Tss2_MU_TPM2B_ID_OBJECT_Marshal), seed: wrapped.seed)
  }

  package func fields() throws -> (blob: TPM2B_ID_OBJECT, seed: TPM2B_ENCRYPTED_SECRET) {
    (
      try Wire.decode(blob, as: TPM2B_ID_OBJECT(), Tss2_MU_TPM2B_ID_OBJECT_Unmarshal),
      try Wire.decode(seed, as: TPM2B_ENCRYPTED_SECRET(), Tss2_MU_TPM2B_ENCRYPTED_SECRET_Unmarshal)
    )
  }
}
