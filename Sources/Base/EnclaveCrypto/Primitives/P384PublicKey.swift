internal import CEnclaveCrypto

/// The public half of a P-384 key, which is all that some TPMs have for an endorsement key. It is checked when used.
package struct P384PublicKey: Hashable, Sendable {
  private static let width: Int = 48

  /// In X9.63: 04, x, y.
  package let point: [UInt8]

  /// Nil unless it has the form of an uncompressed point.
  package init?(point: [UInt8]) {
    guard point.count == 1 + 2 * Self.width, point.first == 4 else { return nil }
    self.point = point
  }

  /// A coordinate may lack its leading zeros.
  package init?(x: [UInt8], y: [UInt8]) {
    guard x.count <= Self.width, y.count <= Self.width else { return nil }
    self.init(point: [4] + [x, y].flatMap { [UInt8](repeating: 0, count: Self.width - $0.count) + $0 })
  }

  private init(generated point: [UInt8]) { self.point = point }

  package var x: [UInt8] { Array(point.dropFirst().prefix(Self.width)) }

  package var y: [UInt8] { Array(point.suffix(Self.width)) }

  /// ECDH with a new key, whose private half is gone when this returns.
  package func agreeOnce() throws -> (secret: SecretBytes, ephemeral: P384PublicKey) {
    var ephemeral = [UInt8](repeating: 0, count: point.count)
    let secret = try SecretBytes(count: Self.width) { secret in
      let isDone = point.withUnsafeBytes { enclave_p384_agree_once(EnclaveBytes($0), &ephemeral, secret.baseAddress) }
      try require(isDone, to: "agree on a secret")
    }
    return (secret, P384PublicKey(generated: ephemeral))
  }
}
