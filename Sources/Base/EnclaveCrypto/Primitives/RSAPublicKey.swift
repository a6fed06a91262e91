internal import CEnclaveCrypto

/// The public half of an RSA key, which is what many TPMs have for an endorsement key.
package struct RSAPublicKey: Hashable, Sendable {
  package let modulus: [UInt8]
  package let exponent: UInt32

  package init(modulus: [UInt8], exponent: UInt32) {
    self.modulus = modulus
    self.exponent = exponent
  }

  /// From a SubjectPublicKeyInfo, or PKCS#1's RSAPublicKey.
  package init?(der: [UInt8]) {
    var (modulus, exponent): ([UInt8], UInt32) = (Array(repeating: 0, count: der.count), 0)
    let length = der.withUnsafeBytes { enclave_rsa_read(EnclaveBytes($0), &modulus, &exponent) }
    guard length > 0 else { return nil }
    self.init(modulus: Array(modulus.prefix(length)), exponent: exponent)
  }

  /// The SHA-256 of its RSAPublicKey.
  package func fingerprint() throws -> [UInt8] {
    var digest = [UInt8](repeating: 0, count: 32)
    try require(
      modulus.withUnsafeBytes { enclave_rsa_fingerprint(EnclaveBytes($0), exponent, &digest) }, to: "encode a key")
    return digest
  }

  /// OAEP, with `hash` for both the label and the mask.
  package func encrypt(_ secret: SecretBytes, label: [UInt8], hash: HashAlgorithm) throws -> [UInt8] {
    var ciphertext = [UInt8](repeating: 0, count: modulus.count)
    let isDone = modulus.withUnsafeBytes { modulus in
      label.withUnsafeBytes { label in
        secret.withUnsafeBytes {
          enclave_rsa_encrypt(
            hash.identifier, EnclaveBytes(modulus), exponent, EnclaveBytes(label), EnclaveBytes($0), &ciphertext)
        }
      }
    }
    try require(isDone, to: "encrypt with RSA")
    return ciphertext
  }
}
