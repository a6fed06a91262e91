import EnclaveTPMDriver

/// What the TPM answered, which nobody gets before it has been verified: where another program shares an unmanaged
/// TPM, our handle can come to name its key, with no error.
package final class PendingSignature {
  private let answer: P256Signature
  private let digest: [UInt8]
  private let key: P256PublicKey
  private var checked: P256Signature?

  init(_ answer: P256Signature, digest: [UInt8], key: P256PublicKey) {
    self.answer = answer
    self.digest = digest
    self.key = key
  }

  /// The signature, with a low S.
  package func verified() throws -> P256Signature {
    if let checked { return checked }
    let signature = answer.lowS
    guard key.isValidSignature(signature, forDigest: digest) else { throw TPM.impossibleAnswer }
    checked = signature
    return signature
  }
}
