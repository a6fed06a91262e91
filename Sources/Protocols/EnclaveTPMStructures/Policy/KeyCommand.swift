internal import CEnclaveMU
import EnclaveCrypto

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
