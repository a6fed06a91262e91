internal import CEnclaveMU
import EnclaveCrypto

extension PublicArea {
  /// The template of our storage parent, which is also what parent 0x40000001 means in a TSS2 key file.
  /// It is frozen: another template derives another parent, under which no stored key loads.
  package static func storageParentTemplate() throws -> PublicArea {
    var fields = p256Fields(.storageParent)
    fields.parameters.eccDetail.symmetric = .aes128CFB
    return try PublicArea(fields)
  }

  /// A P-256 key with no fixed scheme: a template, or with `point` the whole public area.
  package static func p256(
    attributes: ObjectAttributes, authPolicy: [UInt8] = [], point: P256PublicKey? = nil
  ) throws -> PublicArea {
    var fields = p256Fields(attributes)
    fields.authPolicy = try TPM2B_DIGEST(authPolicy)
    if let point { fields.unique.ecc = try TPMS_ECC_POINT(point) }
    return try PublicArea(fields)
  }

  /// An outside key whose signatures a policy asks for.
  package static func policySigner(_ key: P256PublicKey) throws -> PublicArea {
    var fields = ecdsaFields([.userWithAuth, .sign])
    fields.unique.ecc = try TPMS_ECC_POINT(key)
    return try PublicArea(fields)
  }

  /// A parent for imported keys. Under an ordinary one, TPM2_Rewrap would hand a wrapped key out in clear.
  package static func importParentTemplate() throws -> PublicArea {
    var fields = p256Fields(ObjectAttributes.storageParent.subtracting(.userWithAuth))
    fields.parameters.eccDetail.symmetric = .aes128CFB
    fields.authPolicy = try TPM2B_DIGEST(importParentPolicy().digest)
    return try PublicArea(fields)
  }

  package static func importParentPolicy() throws -> Policy {
    try .any([.all(.command(.import)), .all(.command(.load))])
  }

  /// A key that signs only what the TPM itself has put together.
  package static func attestationKeyTemplate() throws -> PublicArea {
    try PublicArea(ecdsaFields([.confined, .userWithAuth, .noDA, .restricted, .sign]))
  }

  /// The templates that tools derive a primary key like this one from: `unique` empty, or zeros as the TCG advises.
  package func likelyTemplates() throws -> [PublicArea] {
    var empty = fields
    empty.unique = TPMU_PUBLIC_ID()
    var zeroed = empty
    if fields.type == TPM2_ALG_RSA {
      zeroed.unique.rsa.size = fields.parameters.rsaDetail.keyBits / 8
    } else {
      let length: UInt16 = isP256 ? 32 : 48
      zeroed.unique.ecc.x.size = length
      zeroed.unique.ecc.y.size = length
    }
    return try [empty, zeroed].map(PublicArea.init)
  }

  private static func ecdsaFields(_ attributes: ObjectAttributes) -> TPMT_PUBLIC {
    var fields = p256Fields(attributes)
    fields.parameters.eccDetail.scheme.scheme = TPM2_ALG_ECDSA
    fields.parameters.eccDetail.scheme.details.ecdsa.hashAlg = TPM2_ALG_SHA256
    return fields
  }

  static func p256Fields(_ attributes: ObjectAttributes) -> TPMT_PUBLIC {
    var fields = TPMT_PUBLIC()
    fields.type = TPM2_ALG_ECC
    fields.nameAlg = TPM2_ALG_SHA256
    fields.objectAttributes = attributes.rawValue
    fields.parameters.eccDetail.symmetric.algorithm = TPM2_ALG_NULL
    fields.parameters.eccDetail.scheme.scheme = TPM2_ALG_NULL
    fields.parameters.eccDetail.curveID = TPM2_ECC_NIST_P256
    fields.parameters.eccDetail.kdf.scheme = TPM2_ALG_NULL
    return fields
  }
}

extension TPMT_SYM_DEF_OBJECT {
  static var aes128CFB: TPMT_SYM_DEF_OBJECT {
    TPMT_SYM_DEF_OBJECT(
      algorithm: TPM2_ALG_AES, keyBits: TPMU_SYM_KEY_BITS(aes: 128), mode: TPMU_SYM_MODE(aes: TPM2_ALG_CFB))
  }
}
