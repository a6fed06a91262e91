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
