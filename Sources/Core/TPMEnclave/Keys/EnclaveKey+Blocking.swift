import EnclaveTPMStructures
import FoundationEssentials

extension EnclaveKey {
  /// The blocking forms of a key's operations.
  public struct Blocking: Sendable {
    let key: EnclaveKey

    /// Signs a message with ECDSA. The signature is low-S, and has been verified.
    public func signature(
      for message: some DataProtocol, hash: HashAlgorithm = .sha256, context: AuthenticationContext? = nil
    ) throws -> P256Signature {
      try signature(forDigest: hash.hash(message), context: context)
    }

    /// Signs a message that arrives in pieces, without holding it in memory.
    public func signature(
      forStream chunks: some Sequence<some DataProtocol>, hash: HashAlgorithm = .sha256,
      context: AuthenticationContext? = nil
    ) throws -> P256Signature {
      try key.require(.sign)
      let hasher = try MessageHasher(hash)
      for chunk in chunks { try hasher.update(chunk) }
      return try signature(forDigest: hasher.finish(), context: context)
    }

    /// Signs the digest of a message, made by any `HashAlgorithm`.
    public func signature(forDigest digest: some DataProtocol, context: AuthenticationContext? = nil) throws
      -> P256Signature
    {
      let digest = try LoadedKey.fitted(digest)
      return try key.withLoadedKey(for: .sign, first: .sign(digest: digest), context: context) {
        try $0.signature(forDigest: digest, isLastUse: true)
      }
    }

    /// Computes the ECDH secret that this key shares with the holder of `peer`.
    public func sharedSecret(with peer: P256PublicKey, context: AuthenticationContext? = nil) throws -> P256SharedSecret
    {
      try key.withLoadedKey(for: .agree, first: .agree(peer: peer), context: context) {
        try $0.sharedSecret(with: peer)
      }
    }

    /// Decrypts a message in Apple's ECIES. Without `algorithm`, it takes whichever variant authenticates.
    public func decrypt(
      _ ciphertext: some DataProtocol, algorithm: ECIESAlgorithm? = nil, context: AuthenticationContext? = nil
    ) throws -> Data {
      try decrypt(ECIESMessage(parsing: Data(ciphertext)), algorithm: algorithm, context: context)
    }

    package func decrypt(
      _ message: ECIESMessage, algorithm: ECIESAlgorithm? = nil, context: AuthenticationContext? = nil
    ) throws -> Data {
      try message.open(with: sharedSecret(with: message.ephemeralKey, context: context), algorithm: algorithm)
    }

    /// Loads the key once for many signatures. `body` holds the TPM, so it must not wait for anything else. It
    /// starts again if a person has to be asked in the middle of it.
    package func withSigner<Value>(context: AuthenticationContext? = nil, _ body: (LoadedKey) throws -> Value) throws
      -> Value
    {
      try key.withLoadedKey(for: .sign, first: nil, context: context, body)
    }
  }
}
