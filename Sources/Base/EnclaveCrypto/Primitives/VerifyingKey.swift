internal import CEnclaveCrypto

/// Someone else's public key, of any kind whose signatures a protocol of ours has to check. It is validated when used.
package enum VerifyingKey: Hashable, Sendable {
  package enum Curve: String, Sendable {
    case p256 = "P-256"
    case p384 = "P-384"
    case p521 = "P-521"

    /// The hash that standards pair with it.
    package var hash: HashAlgorithm {
      switch self {
      case .p256: .sha256
      case .p384: .sha384
      case .p521: .sha512
      }
    }
  }

  /// With its X9.63 point.
  case ecdsa(Curve, [UInt8])
  /// For PKCS#1 v1.5.
  case rsa(RSAPublicKey)
  case ed25519([UInt8])
  case ed448([UInt8])

  /// An ECDSA signature is DER. EdDSA ignores `hash`.
  package func isValid(signature: [UInt8], for message: [UInt8], hash: HashAlgorithm) -> Bool {
    func verify(_ algorithm: String, curve: String? = nil, _ key: [UInt8], exponent: UInt32 = 0, hash: String?) -> Bool
    {
      key.withUnsafeBytes { key in
        message.withUnsafeBytes { message in
          signature.withUnsafeBytes {
            enclave_verify(algorithm, curve, EnclaveBytes(key), exponent, hash, EnclaveBytes(message), EnclaveBytes($0))
          }
        }
      }
    }
    return switch self {
    case .ecdsa(let curve, let point): verify("EC", curve: curve.rawValue, point, hash: hash.description)
    case .rsa(let key): verify("RSA", key.modulus, exponent: key.exponent, hash: hash.description)
    case .ed25519(let key): verify("ED25519", key, hash: nil)
    case .ed448(let key): verify("ED448", key, hash: nil)
    }
  }

  /// The DER form of an ECDSA signature. Nil if the numbers are too long for any curve.
  package static func derSignature(r: ArraySlice<UInt8>, s: ArraySlice<UInt8>) -> [UInt8]? {
    let capacity = 160
    var der = [UInt8](repeating: 0, count: capacity)
    let count = r.withUnsafeBytes { r in
      s.withUnsafeBytes { enclave_ecdsa_to_der(EnclaveBytes(r), EnclaveBytes($0), &der, capacity) }
    }
    return count > 0 ? Array(der.prefix(count)) : nil
  }
}
