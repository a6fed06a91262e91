internal import CEnclaveCrypto
import FoundationEssentials

/// A Diffie-Hellman key in RFC 2409's second group. At 1,024 bits it is weak, and is here for the Secret Service alone.
package final class OakleyKey {
  private static let length: Int = 128

  package let publicNumber: [UInt8]
  private let key: OpaquePointer

  package init() throws {
    var number = [UInt8](repeating: 0, count: Self.length)
    guard let key = enclave_oakley_new(&number) else { throw EnclaveError.libcrypto("make a Diffie-Hellman key") }
    self.key = key
    publicNumber = number
  }

  deinit { enclave_oakley_free(key) }

  /// Padded on the left to 128 bytes. Nil for a number that is no key of the group.
  package func sharedSecret(with peer: some ContiguousBytes) -> SecretBytes? {
    var isAgreed = false
    let secret = SecretBytes(count: Self.length) { secret in
      isAgreed = peer.withUnsafeBytes { enclave_oakley_agree(key, EnclaveBytes($0), secret.baseAddress) }
    }
    return isAgreed ? secret : nil
  }
}
