import FoundationEssentials

/// CryptoKit's `SecureEnclave`, on a TPM. Like CryptoKit's, its calls block. It uses `Enclave.current`.
public enum SecureEnclave {
  /// Whether a TPM answers and can hold P-256 keys.
  public static var isAvailable: Bool { (try? Enclave.current ?? .open())?.isUsable ?? false }

  /// Keys on the NIST P-256 curve.
  public enum P256 {
    /// ECDSA signatures.
    public enum Signing {
      /// A key in the TPM that signs.
      public struct PrivateKey: Sendable {
        private let key: EnclaveKey
        private let context: AuthenticationContext?

        /// Makes a new key that only signs. Save its `dataRepresentation` to use it again.
        public init(
          accessControl: AccessControl = .privateKeyUsage, authenticationContext: AuthenticationContext? = nil
        ) throws {
          key = try (Enclave.current ?? .open()).blocking.createKey(
            accessControl: accessControl, usage: .sign, context: authenticationContext)
          context = authenticationContext
        }

        /// Reads a saved key.
        public init(dataRepresentation: Data, authenticationContext: AuthenticationContext? = nil) throws {
          key = try (Enclave.current ?? .open()).key(dataRepresentation: dataRepresentation)
          context = authenticationContext
        }

        /// The key that verifies this key's signatures.
        public var publicKey: P256PublicKey { key.publicKey }

        /// The key in a form that only this TPM can use.
        public var dataRepresentation: Data { key.dataRepresentation }

        /// Signs the SHA-256 digest of `data`.
        public func signature(for data: some DataProtocol) throws -> P256Signature {
          try key.blocking.signature(for: data, context: context)
        }

        /// Signs a digest that was computed already.
        public func signature(forDigest digest: some DataProtocol) throws -> P256Signature {
          try key.blocking.signature(forDigest: digest, context: context)
        }
      }
    }

    /// Elliptic-curve Diffie-Hellman.
    public enum KeyAgreement {
      /// A key in the TPM that agrees on secrets.
      public struct PrivateKey: Sendable {
        private let key: EnclaveKey
        private let context: AuthenticationContext?

        /// Makes a new key that only agrees. Save its `dataRepresentation` to use it again.
        public init(
          accessControl: AccessControl = .privateKeyUsage, authenticationContext: AuthenticationContext? = nil
        ) throws {
          key = try (Enclave.current ?? .open()).blocking.createKey(
            accessControl: accessControl, usage: .agree, context: authenticationContext)
          context = authenticationContext
        }

        /// Reads a saved key.
        public init(dataRepresentation: Data, authenticationContext: AuthenticationContext? = nil) throws {
          key = try (Enclave.current ?? .open()).key(dataRepresentation: dataRepresentation)
          context = authenticationContext
        }

        /// The key to give to the other party.
        public var publicKey: P256PublicKey { key.publicKey }

        /// The key in a form that only this TPM can use.
        public var dataRepresentation: Data { key.dataRepresentation }

        /// Computes the secret that this key shares with the holder of `publicKeyShare`.
        public func sharedSecretFromKeyAgreement(with publicKeyShare: P256PublicKey) throws -> P256SharedSecret {
          try key.blocking.sharedSecret(with: publicKeyShare, context: context)
        }
      }
    }
  }
}
