import EnclaveTPMStructures

/// All that an `EnclaveKey` asks of whatever holds its private half. Hashing, formats and ECIES are done above this.
///
/// The key's usage has been checked, and each digest is 32 bytes long. Calls block, and may prompt.
protocol KeyOperator: Sendable {
  /// The signature is low-S, and has been verified.
  func signature(forDigest digest: [UInt8], by key: EnclaveKey, context: AuthenticationContext?) throws -> P256Signature

  func sign(_ batch: some SigningBatch, by key: EnclaveKey, context: AuthenticationContext?) throws

  func sharedSecret(with peer: P256PublicKey, of key: EnclaveKey, context: AuthenticationContext?) throws
    -> P256SharedSecret
}

extension Enclave {
  var keyOperator: any KeyOperator { agent ?? TPMOperator() }
}

/// Uses a key by loading it into its enclave's TPM.
struct TPMOperator: KeyOperator {
  func signature(forDigest digest: [UInt8], by key: EnclaveKey, context: AuthenticationContext?) throws -> P256Signature
  {
    if let signature = try key.holder?.whileLoaded(key, { try $0.signature(forDigest: digest) }) { return signature }
    return try KeyUse(key, context).run(startingWith: .sign(digest: digest)) {
      try $0.signature(forDigest: digest, isLastUse: true)
    }
  }

  func sign(_ batch: some SigningBatch, by key: EnclaveKey, context: AuthenticationContext?) throws {
    try BatchSigner(batch, key, context).run()
  }

  func sharedSecret(with peer: P256PublicKey, of key: EnclaveKey, context: AuthenticationContext?) throws
    -> P256SharedSecret
  {
    try KeyUse(key, context).run(startingWith: .agree(peer: peer)) { try $0.sharedSecret(with: peer) }
  }
}
