internal import CEnclaveESAPI
import EnclaveCrypto
import EnclaveTPMStructures

extension TPM {
  private static let endorsement: Handle = Handle(reference: ESYS_TR_RH_ENDORSEMENT)

  /// Derives a primary key from the endorsement seed, which outlives a clear.
  package func createEndorsementKey(_ template: PublicArea, _ authorization: Authorization) throws -> (
    Handle, PublicArea
  ) {
    try createPrimary(template, in: Self.endorsement, authorization)
  }

  /// Meets the policy of an endorsement key in the TCG's low range.
  package func assertEndorsement(_ authorization: Authorization, in policy: Session) throws {
    try call("check the endorsement password") { esapi in
      try esapi.authorized(authorization, for: Self.endorsement) { session in
        try esapi.check(
          Esys_PolicySecret(
            esapi.context, ESYS_TR_RH_ENDORSEMENT, policy.reference, session, ESYS_TR_NONE, ESYS_TR_NONE, nil, nil, nil,
            0, nil, nil))
      }
    }
  }

  /// Opens a credential. `cover` authorizes `object`, and encrypts the secret on its way back.
  package func activate(
    _ credential: WrappedCredential, for object: Handle, cover: Authorization, endorsementKey: Handle,
    _ authorization: Authorization
  ) throws -> SecretBytes {
    try call("open the challenge") { esapi in
      var (blob, seed) = try credential.fields()
      return try esapi.authorized(cover, for: object, encrypting: .response) { first in
        try esapi.authorized(authorization, for: endorsementKey) { second in
          try esapi.receive {
            Esys_ActivateCredential(
              esapi.context, object.reference, endorsementKey.reference, first, second, ESYS_TR_NONE, &blob, &seed, &$0)
          } read: { (output: inout TPM2B_DIGEST) in
            esapi.wipeLastResponse()
            let length = Int(output.size)
            return withUnsafeMutableBytes(of: &output.buffer) { SecretBytes(UnsafeRawBufferPointer($0).prefix(length)) }
          }
        }
      }
    }
  }

  /// Has `signer`, which needs no password, vouch for `object`. `authorization` is for the object's admin role.
  package func certify(_ object: Handle, _ authorization: Authorization, by signer: Handle, nonce: [UInt8]) throws
    -> Certification
  {
    try call("certify the key") { esapi in
      try esapi.authorized(authorization, for: object) { session in
        var (nonce, scheme) = (try TPM2B_DATA(nonce), TPMT_SIG_SCHEME.ecdsa(hash: TPM2_ALG_SHA256))
        var signature: UnsafeMutablePointer<TPMT_SIGNATURE>?
        return try esapi.receive {
          Esys_Certify(
            esapi.context, object.reference, signer.reference, session, ESYS_TR_PASSWORD, ESYS_TR_NONE, &nonce, &scheme,
            &$0, &signature)
        } read: { (output: inout TPM2B_ATTEST) in
          defer { Esys_Free(signature) }
          guard let signed = signature?.pointee,
            let certification = try? Certification(statement: output.content, signature: P256Signature(signed))
          else { throw Self.impossibleAnswer }
          return certification
        }
      }
    }
  }
}
