internal import CEnclaveCrypto
import FoundationEssentials

extension P256PublicKey {
  /// Encrypts up to 256 MiB as Apple's `SecKeyCreateEncryptedData` does. The result is 81 bytes longer.
  ///
  /// Anyone with this key can do the same, so a ciphertext says nothing of who made it.
  public func encrypt(_ plaintext: some DataProtocol, algorithm: ECIESAlgorithm = .default) throws -> Data {
    guard plaintext.count <= ECIESMessage.maximumPlaintextLength else { throw ECIESMessage.tooLarge }
    let ephemeral = try SoftwareP256Key()
    let keyAndIV = try algorithm.keyAndIV(from: ephemeral.sharedSecret(with: self), ephemeralKey: ephemeral.publicKey)
    let count = plaintext.count + ECIESMessage.overhead
    let message = Data(capacity: count) { message in
      message.initialize(from: ephemeral.publicKey.point, count: Self.pointLength)
      let isSealed = keyAndIV.withUnsafeBytes { key in
        plaintext.withContiguousBytes {
          enclave_gcm_seal(EnclaveBytes(key), EnclaveBytes($0), message + Self.pointLength)
        }
      }
      return isSealed ? count : nil
    }
    guard let message else { throw EnclaveError.libcrypto("encrypt") }
    return message
  }
}
