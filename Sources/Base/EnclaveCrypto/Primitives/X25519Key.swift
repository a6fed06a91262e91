internal import CEnclaveCrypto

/// A private key for the X25519 function of RFC 7748. It never changes, so threads can share it.
package final class X25519Key: @unchecked Sendable {
  /// Of a scalar, a point and a shared secret alike.
  package static let length: Int = 32

  package let scalar: SecretBytes
  package let publicPoint: [UInt8]
  private let key: OpaquePointer

  package init(scalar: SecretBytes) throws {
    var point = [UInt8](repeating: 0, count: Self.length)
    guard let key = scalar.withUnsafeBytes({ enclave_x25519_new(EnclaveBytes($0), &point) }) else {
      throw EnclaveError.libcrypto("make an X25519 key")
    }
    (self.scalar, self.publicPoint, self.key) = (scalar, point, key)
  }

  package convenience init() throws { try self.init(scalar: .random(count: Self.length)) }

  deinit { enclave_x25519_free(key) }

  /// Nil for a point of low order, which gives everyone the same secret.
  package func sharedSecret(with point: [UInt8]) throws -> SecretBytes? {
    var outcome = EnclaveAgreement.failed
    let secret = SecretBytes(count: Self.length) { secret in
      outcome = point.withUnsafeBytes { enclave_x25519_agree(key, EnclaveBytes($0), secret.baseAddress) }
    }
    try require(outcome != .failed, to: "agree on an X25519 secret")
    return outcome == .done ? secret : nil
  }
}
