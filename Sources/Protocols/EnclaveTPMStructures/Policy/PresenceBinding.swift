import EnclaveCoding
import EnclaveCrypto

/// What the presence service can vouch for. The raw values are part of policy digests.
package enum PresenceFactor: String, Hashable, Sendable, CaseIterable {
  /// The system's own authentication, by whatever means.
  case presence
  case biometry
  case biometryCurrentSet = "biometry-current-set"
}

/// Whose approval a key takes, and for which user.
package struct PresenceBinding: Hashable, Sendable {
  package let serviceKey: P256PublicKey
  package let user: UInt32
  /// A digest of the enrolled prints for `biometryCurrentSet`, and empty for other factors.
  package let enrolledSet: [UInt8]

  package init(serviceKey: P256PublicKey, user: UInt32, enrolledSet: [UInt8] = []) {
    self.serviceKey = serviceKey
    self.user = user
    self.enrolledSet = enrolledSet
  }

  /// The policyRef, which keeps an approval from serving another factor or another user's key.
  package func reference(for factor: PresenceFactor) throws -> [UInt8] {
    try HashAlgorithm.sha256.hash(Array(factor.rawValue.utf8) + Wire.encode(user) + enrolledSet)
  }
}

extension PresenceBinding {
  /// The service's key in X9.63, the user, and the digest of the enrolled prints if there is one.
  package var encoded: [UInt8] { Array(serviceKey.x963Representation) + Fields.bytes(of: user) + enrolledSet }

  package init(decoding bytes: [UInt8]) throws {
    guard [69, 101].contains(bytes.count) else { throw Fields.malformed }
    self.init(
      serviceKey: try P256PublicKey(x963Representation: bytes[..<65]), user: Fields.number(bytes[65..<69]),
      enrolledSet: Array(bytes[69...]))
  }
}
