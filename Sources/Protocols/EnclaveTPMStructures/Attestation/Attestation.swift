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
  private static let seedLabel: [UInt8] = Array("IDENTITY\0".utf8)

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
    let hash = endorsementKey.nameAlgorithm
    let cipherKeyLength = Int(endorsementKey.fields.parameters.asymDetail.symmetric.keyBits.aes) / 8
    let (seed, wrappedSeed) = try Self.newSeed(for: endorsementKey)
    var sized = try TPM2B_DIGEST(secret)
    defer { withUnsafeMutableBytes(of: &sized, SecretBytes.wipe) }
    var plaintext = try Wire.encode(sized, Tss2_MU_TPM2B_DIGEST_Marshal)
    defer { plaintext.withUnsafeMutableBytes(SecretBytes.wipe) }

    let cipherKey = try KeyDerivation.counterMode(
      hash, key: seed, label: "STORAGE", context: objectName, count: cipherKeyLength)
    let ciphertext = try BareAES.encryptCFB(plaintext, key: cipherKey)
    let integrityKey = try KeyDerivation.counterMode(
      hash, key: seed, label: "INTEGRITY", context: [], count: hash.digestLength)
    let tag = try TPM2B_DIGEST(KeyDerivation.hmac(hash, key: integrityKey, message: ciphertext + objectName))
    let object = try TPM2B_ID_OBJECT(Wire.encode(tag, Tss2_MU_TPM2B_DIGEST_Marshal) + ciphertext)
    try self.init(
      blob: Wire.encode(object, Tss2_MU_TPM2B_ID_OBJECT_Marshal),
      seed: Wire.encode(TPM2B_ENCRYPTED_SECRET(wrappedSeed), Tss2_MU_TPM2B_ENCRYPTED_SECRET_Marshal))
  }

  package func fields() throws -> (blob: TPM2B_ID_OBJECT, seed: TPM2B_ENCRYPTED_SECRET) {
    (
      try Wire.decode(blob, as: TPM2B_ID_OBJECT(), Tss2_MU_TPM2B_ID_OBJECT_Unmarshal),
      try Wire.decode(seed, as: TPM2B_ENCRYPTED_SECRET(), Tss2_MU_TPM2B_ENCRYPTED_SECRET_Unmarshal)
    )
  }

  /// Part 1, B.10.4 and C.6.4.
  private static func newSeed(for endorsementKey: PublicArea) throws -> (seed: SecretBytes, wrapped: [UInt8]) {
    let hash = endorsementKey.nameAlgorithm
    func derived(from secret: SecretBytes, x: [UInt8], y: [UInt8]) throws -> (SecretBytes, [UInt8]) {
      let info = seedLabel + x + endorsementKey.fields.unique.ecc.x.content
      let ephemeral = try TPMS_ECC_POINT(x: TPM2B_ECC_PARAMETER(x), y: TPM2B_ECC_PARAMETER(y))
      return (
        try KeyDerivation.oneStep(hash, secret: secret, info: info, count: hash.digestLength),
        try Wire.encode(ephemeral, Tss2_MU_TPMS_ECC_POINT_Marshal)
      )
    }
    switch endorsementKey.certifiableKey {
    case .rsa(let key)?:
      let seed = try SecretBytes.random(count: hash.digestLength)
      return (seed, try key.encrypt(seed, label: seedLabel, hash: hash))
    case .p256(let key)?:
      let ephemeral = try SoftwareP256Key()
      return try derived(
        from: ephemeral.sharedSecret(with: key).bytes, x: ephemeral.publicKey.x, y: ephemeral.publicKey.y)
    case .p384(let key)?:
      let (secret, ephemeral) = try key.agreeOnce()
      return try derived(from: secret, x: ephemeral.x, y: ephemeral.y)
    case nil: throw EnclaveError(.malformedInput, "The endorsement key is not \(Certificate.KeyKind.allInWords).")
    }
  }
}
