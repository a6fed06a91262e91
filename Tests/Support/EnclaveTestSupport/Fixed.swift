import EnclaveCrypto
import EnclaveTPMStructures

/// The values that AccessControlTests/peer/trial_digests.py uses too.
package enum Fixed {
  package static let writerScalar = [UInt8](repeating: 0x11, count: 32)
  package static let serviceScalar = [UInt8](repeating: 0x22, count: 32)

  package static func publicKey(_ scalar: [UInt8]) throws -> P256PublicKey {
    try SoftwareP256Key(scalar: SecretBytes(scalar)).publicKey
  }

  package static func presence(for user: KeyRules.User, uid: UInt32 = 1000, prints: UInt8 = 0x33) throws
    -> PresenceBinding?
  {
    try user.factor.map {
      PresenceBinding(
        serviceKey: try publicKey(serviceScalar), user: uid,
        enrolledSet: $0 == .biometryCurrentSet ? Array(repeating: prints, count: 32) : [])
    }
  }
}
