// EnclaveTPMStructures: the TPM's public areas, templates and policies, worked out without opening a TPM.

package import CEnclaveMU
import EnclaveCrypto

/// The public half of a TPM object, or the template for one.
package struct PublicArea: Hashable, Sendable {
  /// The marshalled TPM2B_PUBLIC.
  package let bytes: [UInt8]
  /// The Name, by which the TPM's sessions and policies refer to the object.
  package let name: [UInt8]
  package let nameAlgorithm: HashAlgorithm
  package let fields: TPMT_PUBLIC

  package init(_ fields: TPMT_PUBLIC) throws {
    guard let nameAlgorithm = HashAlgorithm(tpmIdentifier: fields.nameAlg) else {
      throw EnclaveError(.malformedInput, "A TPM object is named with a hash that is not supported.")
    }
    self.fields = fields
    self.nameAlgorithm = nameAlgorithm
    bytes = try Wire.encode(TPM2B_PUBLIC(size: 0, publicArea: fields), Tss2_MU_TPM2B_PUBLIC_Marshal)
    name = try Wire.encode(fields.nameAlg) + nameAlgorithm.hash(bytes.dropFirst(2))
  }

  package init(bytes: [UInt8]) throws {
    try self.init(Wire.decode(bytes, as: TPM2B_PUBLIC(), Tss2_MU_TPM2B_PUBLIC_Unmarshal).publicArea)
    guard self.bytes == bytes else { throw EnclaveError(.malformedInput, "A TPM structure in it has the wrong size.") }
  }

  /// From a TPMT_PUBLIC, which has no size before it.
  package init(unsized bytes: [UInt8]) throws {
    try self.init(Wire.decode(bytes, as: TPMT_PUBLIC(), Tss2_MU_TPMT_PUBLIC_Unmarshal))
  }

  package var verifyingKey: VerifyingKey? {
    if fields.type == TPM2_ALG_RSA {
      let exponent = fields.parameters.rsaDetail.exponent
      return .rsa(RSAPublicKey(modulus: fields.unique.rsa.content, exponent: exponent == 0 ? 65537 : exponent))
    }
    let curves: [UInt16: (VerifyingKey.Curve, width: Int)] = [
      TPM2_ECC_NIST_P256: (.p256, 32), TPM2_ECC_NIST_P384: (.p384, 48), TPM2_ECC_NIST_P521: (.p521, 66),
    ]
    guard fields.type == TPM2_ALG_ECC, let (curve, width) = curves[fields.parameters.eccDetail.curveID] else {
      return nil
    }
    let coordinates = [fields.unique.ecc.x.content, fields.unique.ecc.y.content]
    return .ecdsa(curve, [4] + coordinates.flatMap { [UInt8](repeating: 0, count: max(width - $0.count, 0)) + $0 })
  }

  package var attributes: ObjectAttributes { ObjectAttributes(rawValue: fields.objectAttributes) }

  package var authPolicy: [UInt8] { fields.authPolicy.content }

  package var isP256: Bool { fields.type == TPM2_ALG_ECC && fields.parameters.eccDetail.curveID == TPM2_ECC_NIST_P256 }

  package func p256PublicKey() throws -> P256PublicKey {
    guard isP256 else {
      let kind =
        fields.type == TPM2_ALG_RSA ? "an RSA key" : fields.type == TPM2_ALG_ECC ? "on another curve" : "no key"
      throw EnclaveError(.malformedInput, "The key is \(kind), and only P-256 keys are supported.")
    }
    return try P256PublicKey(x: fields.unique.ecc.x.content, y: fields.unique.ecc.y.content)
  }

  /// The hash to name when asking this P-256 key for an ECDSA signature, or nil if its scheme rules that out.
  package var ecdsaHash: UInt16? {
    let scheme = fields.parameters.eccDetail.scheme
    guard attributes.contains(.sign), !attributes.contains(.restricted) else { return nil }
    if scheme.scheme == TPM2_ALG_NULL { return TPM2_ALG_SHA256 }
    let hash = scheme.details.ecdsa.hashAlg
    let isLongEnough = HashAlgorithm(tpmIdentifier: hash).map { $0.digestLength >= 32 } ?? false
    return scheme.scheme == TPM2_ALG_ECDSA && isLongEnough ? hash : nil
  }

  package var allowsECDH: Bool {
    attributes.contains(.decrypt) && !attributes.contains(.restricted)
      && [TPM2_ALG_NULL, TPM2_ALG_ECDH].contains(fields.parameters.eccDetail.scheme.scheme)
  }

  /// Whether this is a parent that keeps its children in the TPM, and is strong enough to salt sessions to.
  package var isStorageKey: Bool {
    guard attributes.isSuperset(of: [.confined, .userWithAuth, .restricted, .decrypt]), nameAlgorithm != .sha1 else {
      return false
    }
    switch fields.type {
    case TPM2_ALG_RSA: return fields.parameters.rsaDetail.keyBits >= 2048
    case TPM2_ALG_ECC: return [TPM2_ECC_NIST_P256, TPM2_ECC_NIST_P384].contains(fields.parameters.eccDetail.curveID)
    default: return false
    }
  }

  package static func == (first: Self, second: Self) -> Bool { first.bytes == second.bytes }

  package func hash(into hasher: inout Hasher) { hasher.combine(bytes) }
}

/// TPMA_OBJECT (TPM 2.0 Library, part 2, 8.3).
package struct ObjectAttributes: OptionSet, Hashable, Sendable {
  package let rawValue: UInt32

  package init(rawValue: UInt32) { self.rawValue = rawValue }

  package static let fixedTPM: Self = Self(rawValue: 1 << 1)
  package static let fixedParent: Self = Self(rawValue: 1 << 4)
  package static let sensitiveDataOrigin: Self = Self(rawValue: 1 << 5)
  package static let userWithAuth: Self = Self(rawValue: 1 << 6)
  package static let adminWithPolicy: Self = Self(rawValue: 1 << 7)
  package static let noDA: Self = Self(rawValue: 1 << 10)
  package static let restricted: Self = Self(rawValue: 1 << 16)
  package static let decrypt: Self = Self(rawValue: 1 << 17)
  package static let sign: Self = Self(rawValue: 1 << 18)

  /// Made inside this TPM, and unable to leave it.
  package static let confined: Self = [.fixedTPM, .fixedParent, .sensitiveDataOrigin]
  /// A parent that anyone may use, and whose use never counts toward a lockout.
  package static let storageParent: Self = [.confined, .userWithAuth, .noDA, .restricted, .decrypt]
}

/// A key as it is kept outside the TPM: its public area, and its private area encrypted by its parent.
package struct KeyBlob: Hashable, Sendable {
  package let publicArea: PublicArea
  /// The marshalled TPM2B_PRIVATE.
  package let privateArea: [UInt8]

  package init(publicArea: PublicArea, privateArea: [UInt8]) throws {
    self.publicArea = publicArea
    self.privateArea = privateArea
    _ = try privateFields()
  }

  package init(publicArea: PublicArea, privateFields: TPM2B_PRIVATE) throws {
    self.publicArea = publicArea
    privateArea = try Wire.encode(privateFields, Tss2_MU_TPM2B_PRIVATE_Marshal)
  }

  package func privateFields() throws -> TPM2B_PRIVATE {
    try Wire.decode(privateArea, as: TPM2B_PRIVATE(), Tss2_MU_TPM2B_PRIVATE_Unmarshal)
  }
}
