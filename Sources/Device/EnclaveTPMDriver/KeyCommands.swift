internal import CEnclaveESAPI
import EnclaveCrypto
import EnclaveTPMStructures

extension TPM {
  /// Signs a 32-byte digest with ECDSA, naming `hash` as the algorithm that made it.
  package func sign(_ digest: [UInt8], as hash: UInt16, with key: Handle, _ authorization: Authorization) throws
    -> P256Signature
  {
    try call("sign") { esapi in
      try esapi.authorized(authorization, for: key) { session in
        var input = try TPM2B_DIGEST(digest)
        // ECDSA reads the first 32 bytes, so a key that is fixed to a longer hash takes trailing zeros.
        input.size = UInt16(clamping: HashAlgorithm(tpmIdentifier: hash)?.digestLength ?? digest.count)
        var (scheme, noTicket) = (TPMT_SIG_SCHEME.ecdsa(hash: hash), TPMT_TK_HASHCHECK.null)
        return try esapi.receive {
          Esys_Sign(esapi.context, key.reference, session, ESYS_TR_NONE, ESYS_TR_NONE, &input, &scheme, &noTicket, &$0)
        } read: { (output: inout TPMT_SIGNATURE) in
          try P256Signature(output)
        }
      }
    }
  }

  /// The x coordinate of the shared point, which crosses the bus encrypted.
  package func agree(with peer: P256PublicKey, using key: Handle, _ authorization: Authorization) throws -> SecretBytes
  {
    try call("compute the shared secret") { esapi in
      try esapi.authorized(authorization, for: key, encrypting: .response) { session in
        var point = TPM2B_ECC_POINT(size: 0, point: try TPMS_ECC_POINT(peer))
        return try esapi.receive {
          Esys_ECDH_ZGen(esapi.context, key.reference, session, ESYS_TR_NONE, ESYS_TR_NONE, &point, &$0)
        } read: { (output: inout TPM2B_ECC_POINT) in
          esapi.wipeLastResponse()
          let length = Int(output.point.x.size)
          guard (1...32).contains(length) else { throw Self.impossibleAnswer }
          return SecretBytes(count: 32) { padded in
            withUnsafeMutableBytes(of: &output.point.x.buffer) { x in
              UnsafeMutableRawBufferPointer(rebasing: padded.suffix(length)).copyBytes(from: x.prefix(length))
            }
          }
        }
      }
    }
  }

  package static var impossibleAnswer: EnclaveError {
    EnclaveError(
      .unavailable, "The TPM gave an answer that cannot be right, and it was discarded.",
      hint: "Try again. Another program may be using a TPM that has no resource manager.")
  }
}

extension P256Signature {
  init(_ answer: TPMT_SIGNATURE) throws {
    let (r, s) = (answer.signature.ecdsa.signatureR.content, answer.signature.ecdsa.signatureS.content)
    guard let signature = try? P256Signature(r: r, s: s) else { throw TPM.impossibleAnswer }
    self = signature
  }
}
