/// TPMA_OBJECT (TPM 2.0 Library, part 2, 8.3).
package struct ObjectAttributes: OptionSet, Hashable, Sendable {
  package let rawValue: UInt32

  package init(rawValue: UInt32) { self.rawValue = rawValue }

  package static let fixedTPM: Self = Self(rawValue: 1 << 1)
  package static let fixedParent: Self = Self(rawValue: 1 << 4)
  package static let sensitiveDataOrigin: Self = Self(rawValue: 1 << 5)
  package static let userWithAuth: Self = Self(rawValue: 1 << 6)
  package static let adminWithPolicy: Self = Self(rawValue: 1 << 7)
  package static let noDA: Self = Self(rawValue: 1 << 10)
  package static let restricted: Self = Self(rawValue: 1 << 16)
  package static let decrypt: Self = Self(rawValue: 1 << 17)
  package static let sign: Self = Self(rawValue: 1 << 18)

  /// Made inside this TPM, and unable to leave it.
  package static let confined: Self = [.fixedTPM, .fixedParent, .sensitiveDataOrigin]
  /// A parent that anyone may use, and whose use never counts toward a lockout.
  package static let storageParent: Self = [.confined, .userWithAuth, .noDA, .restricted, .decrypt]
}
