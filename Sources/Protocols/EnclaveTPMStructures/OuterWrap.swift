package import CEnclaveMU
import EnclaveCrypto
import EnclavePKI

/// How a secret is encrypted to a storage key, for one object's Name (part 1, 23.3.2.3 and 24.4).
struct OuterWrap {
  /// A tag, then the ciphertext.
  let content: [UInt8]
  /// The marshalled TPM2B_ENCRYPTED_SECRET.
  let seed: [UInt8]

  init(_ plaintext: SecretBytes, for protector: PublicArea, objectName: [UInt8], label: String) throws {
    let hash = protector.nameAlgorithm
    let cipherKeyLength = Int(protector.fields.parameters.asymDetail.symmetric.keyBits.aes) / 8
    let (seed, wrappedSeed) = try Self.newSeed(for: protector, label: Array(label.utf8) + [0])
    let cipherKey = try KeyDerivation.counterMode(
      hash, key: seed, label: "STORAGE", context: objectName, count: cipherKeyLength)
    var clear = plaintext.withUnsafeBytes { Array($0) }
    defer { clear.withUnsafeMutableBytes(SecretBytes.wipe) }
    let ciphertext = try BareAES.encryptCFB(clear, key: cipherKey)
    let integrityKey = try KeyDerivation.counterMode(
      hash, key: seed, label: "INTEGRITY", context: [], count: hash.digestLength)
    let tag = try TPM2B_DIGEST(KeyDerivation.hmac(hash, key: integrityKey, message: ciphertext + objectName))
    content = try Wire.encode(tag, Tss2_MU_TPM2B_DIGEST_Marshal) + ciphertext
    self.seed = try Wire.encode(TPM2B_ENCRYPTED_SECRET(wrappedSeed), Tss2_MU_TPM2B_ENCRYPTED_SECRET_Marshal)
  }

  /// Part 1, B.10.4 and C.6.4.
  private static func newSeed(for protector: PublicArea, label: [UInt8]) throws -> (seed: SecretBytes, wrapped: [UInt8])
  {
    let hash = protector.nameAlgorithm
    func derived(from secret: SecretBytes, x: [UInt8], y: [UInt8]) throws -> (SecretBytes, [UInt8]) {
      let info = label + x + protector.fields.unique.ecc.x.content
      let ephemeral = try TPMS_ECC_POINT(x: TPM2B_ECC_PARAMETER(x), y: TPM2B_ECC_PARAMETER(y))
      return (
        try KeyDerivation.oneStep(hash, secret: secret, info: info, count: hash.digestLength),
        try Wire.encode(ephemeral, Tss2_MU_TPMS_ECC_POINT_Marshal)
      )
    }
    switch protector.certifiableKey {
    case .rsa(let key)?:
      let seed = try SecretBytes.random(count: hash.digestLength)
      return (seed, try key.encrypt(seed, label: label, hash: hash))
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

/// A private key as TPM2_Import takes it: only its new parent's TPM can open it, and only for that very public area.
package struct Duplicate: Sendable {
  package let blob: KeyBlob
  /// The marshalled TPM2B_ENCRYPTED_SECRET.
  package let seed: [UInt8]

  package init(blob: KeyBlob, seed: [UInt8]) throws {
    (self.blob, self.seed) = (blob, seed)
    _ = try seedFields()
  }

  package init(_ key: SoftwareP256Key, authValue: SecretBytes, as area: PublicArea, for parent: PublicArea) throws {
    var sensitive = TPM2B_SENSITIVE()
    defer { withUnsafeMutableBytes(of: &sensitive, SecretBytes.wipe) }
    sensitive.sensitiveArea.sensitiveType = TPM2_ALG_ECC
    try sensitive.sensitiveArea.authValue.assign(authValue)
    try sensitive.sensitiveArea.sensitive.ecc.assign(key.scalar)
    let wrapped = try OuterWrap(
      Wire.encodeSecret(&sensitive, Tss2_MU_TPM2B_SENSITIVE_Marshal), for: parent, objectName: area.name,
      label: "DUPLICATE")
    try self.init(blob: KeyBlob(publicArea: area, privateFields: TPM2B_PRIVATE(wrapped.content)), seed: wrapped.seed)
  }

  package func seedFields() throws -> TPM2B_ENCRYPTED_SECRET {
    try Wire.decode(seed, as: TPM2B_ENCRYPTED_SECRET(), Tss2_MU_TPM2B_ENCRYPTED_SECRET_Unmarshal)
  }
}
