internal import CEnclaveMU
import EnclaveCoding
import EnclaveCrypto

/// What the presence service can vouch for. The raw values are part of policy digests.
package enum PresenceFactor: String, Hashable, Sendable, CaseIterable {
  /// The system's own authentication, by whatever means.
  case presence
  case biometry
  case biometryCurrentSet = "biometry-current-set"
}

/// Whose approval a key takes, and for which user.
package struct PresenceBinding: Hashable, Sendable {
  package let serviceKey: P256PublicKey
  package let user: UInt32
  /// A digest of the enrolled prints for `biometryCurrentSet`, and empty for other factors.
  package let enrolledSet: [UInt8]

  package init(serviceKey: P256PublicKey, user: UInt32, enrolledSet: [UInt8] = []) {
    self.serviceKey = serviceKey
    self.user = user
    self.enrolledSet = enrolledSet
  }

  /// The policyRef, which keeps an approval from serving another factor or another user's key.
  package func reference(for factor: PresenceFactor) throws -> [UInt8] {
    try HashAlgorithm.sha256.hash(Array(factor.rawValue.utf8) + Wire.encode(user) + enrolledSet)
  }
}

extension PresenceBinding {
  /// The service's key in X9.63, the user, and the digest of the enrolled prints if there is one.
  package var encoded: [UInt8] { Array(serviceKey.x963Representation) + Fields.bytes(of: user) + enrolledSet }

  package init(decoding bytes: [UInt8]) throws {
    guard [69, 101].contains(bytes.count) else { throw Fields.malformed }
    self.init(
      serviceKey: try P256PublicKey(x963Representation: bytes[..<65]), user: Fields.number(bytes[65..<69]),
      enrolledSet: Array(bytes[69...]))
  }
}

/// What a signature for PolicySigned covers. Its fields have no length prefixes, so a signer must never let anyone
/// else choose their lengths: moving a byte from one to the next would turn one approval into a reusable one.
package struct Approval: Sendable {
  /// The policy session's nonceTPM, which makes the approval good for one use.
  package let nonce: [UInt8]
  /// The cpHash of the one command that is approved, or empty for any.
  package let commandDigest: [UInt8]
  package let reference: [UInt8]

  package init(nonce: [UInt8], commandDigest: [UInt8], reference: [UInt8]) throws {
    guard nonce.count == 32, [0, 32].contains(commandDigest.count), [0, 32].contains(reference.count) else {
      throw EnclaveError(.malformedInput, "An approval needs a nonce of 32 bytes.")
    }
    self.nonce = nonce
    self.commandDigest = commandDigest
    self.reference = reference
  }

  /// The digest to sign. The expiration is zero, so the TPM makes no ticket.
  package func digest() throws -> [UInt8] {
    try HashAlgorithm.sha256.hash(nonce + Wire.encode(UInt32(0)) + commandDigest + reference)
  }
}

/// One use of a key, with all its parameters.
package enum KeyCommand: Hashable, Sendable {
  /// ECDSA over a 32-byte digest, named as SHA-256.
  case sign(digest: [UInt8])
  case agree(peer: P256PublicKey)

  /// The cpHash of this command on the key of that Name (part 1, 18.7). An approval of it serves no other.
  package func digest(keyName: [UInt8]) throws -> [UInt8] {
    let code: CommandCode
    let parameters: [UInt8]
    switch self {
    case .sign(let digest):
      code = .sign
      parameters =
        try Wire.encode(TPM2B_DIGEST(digest), Tss2_MU_TPM2B_DIGEST_Marshal)
        + Wire.encode(TPMT_SIG_SCHEME.ecdsa(hash: TPM2_ALG_SHA256), Tss2_MU_TPMT_SIG_SCHEME_Marshal)
        + Wire.encode(TPMT_TK_HASHCHECK.null, Tss2_MU_TPMT_TK_HASHCHECK_Marshal)
    case .agree(let peer):
      code = .ecdhZGen
      parameters = try Wire.encode(
        TPM2B_ECC_POINT(size: 0, point: TPMS_ECC_POINT(peer)), Tss2_MU_TPM2B_ECC_POINT_Marshal)
    }
    return try HashAlgorithm.sha256.hash(code.encoded() + keyName + parameters)
  }
}
