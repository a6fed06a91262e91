internal import CEnclaveMU
import EnclaveCrypto
import EnclavePKI

/// Where the TCG's EK Credential Profile (2.2.1) puts one kind of endorsement key, and how that key is derived.
package struct EndorsementProfile: Hashable, Sendable {
  package static let p256: EndorsementProfile = Self(kind: .p256, certificateIndex: 0x01C0_000A)
  /// Best first. Deriving an RSA key takes a chip many seconds, and release 1's verifier refuses the last two kinds.
  package static let all: [EndorsementProfile] = [
    p256,
    Self(kind: .p256, certificateIndex: 0x01C0_0014),
    Self(kind: .rsa2048, certificateIndex: 0x01C0_0002),
    Self(kind: .rsa2048, certificateIndex: 0x01C0_0012),
    Self(kind: .p384, certificateIndex: 0x01C0_0016),
    Self(kind: .rsa3072, certificateIndex: 0x01C0_001C),
  ]
  /// Where a maker may keep the certificates between an endorsement key's and its root.
  package static let chainIndices: ClosedRange<UInt32> = 0x01C0_0100...0x01C0_01FF
  package static let persistentHandles: ClosedRange<UInt32> = 0x8101_0000...0x8101_00FF

  /// The profile's policy A, which is PolicySecret on the endorsement hierarchy, and its policy B in two hashes.
  private static let lowPolicy: String = "837197674484b3f81a90cc8d46a5d724fd52d76e06520b64f2a1da1b331469aa"
  private static let highPolicy: String = "ca3d0a99a2b93906f7a3342414efcfb3a385d44cd1fd459089d19b5071c0b7a0"
  private static let highPolicySHA384: String =
    "b26e7d28d11a50bc53d882bcf5fd3a1a074148bb35d3b4e4cb1c0ad9bde419cacb47ba09699646150f9fc000f3f80e12"

  package let kind: Certificate.KeyKind
  package let certificateIndex: UInt32

  private var isHighRange: Bool { certificateIndex >= 0x01C0_0012 }

  package var nonceIndex: UInt32? { isHighRange ? nil : certificateIndex + 1 }
  package var templateIndex: UInt32 { certificateIndex + (isHighRange ? 1 : 2) }

  /// `stored` and `nonce` are what the maker left in those two indices, if anything.
  package func template(stored: [UInt8]? = nil, nonce: [UInt8]? = nil) throws -> PublicArea {
    var fields =
      try stored.map { try Wire.decode($0, as: TPMT_PUBLIC(), mayBePadded: true, Tss2_MU_TPMT_PUBLIC_Unmarshal) }
      ?? usual()
    if let nonce = nonce ?? (stored == nil && !isHighRange ? [] : nil) {
      func padded(_ bytes: [UInt8], to length: Int) -> [UInt8] {
        bytes + [UInt8](repeating: 0, count: max(length - bytes.count, 0))
      }
      if fields.type == TPM2_ALG_RSA {
        try fields.unique.rsa.assign(padded(nonce, to: 256))
      } else {
        try fields.unique.ecc.x.assign(padded(nonce, to: 32))
        try fields.unique.ecc.y.assign(padded([], to: 32))
      }
    }
    return try PublicArea(fields)
  }

  private func usual() throws -> TPMT_PUBLIC {
    var fields = PublicArea.p256Fields([
      .confined, .adminWithPolicy, .restricted, .decrypt, isHighRange ? .userWithAuth : [],
    ])
    switch kind {
    case .p256: break
    case .p384: fields.parameters.eccDetail.curveID = TPM2_ECC_NIST_P384
    case .rsa2048, .rsa3072:
      fields.type = TPM2_ALG_RSA
      fields.parameters = TPMU_PUBLIC_PARMS()
      fields.parameters.rsaDetail.scheme.scheme = TPM2_ALG_NULL
      fields.parameters.rsaDetail.keyBits = kind == .rsa2048 ? 2048 : 3072
    }
    fields.parameters.asymDetail.symmetric = .aes128CFB
    var policy = isHighRange ? Self.highPolicy : Self.lowPolicy
    if kind == .p384 || kind == .rsa3072 {
      fields.nameAlg = TPM2_ALG_SHA384
      fields.parameters.asymDetail.symmetric.keyBits.aes = 256
      policy = Self.highPolicySHA384
    }
    fields.authPolicy = try TPM2B_DIGEST([UInt8](hex: policy) ?? [])
    return fields
  }
}

extension PublicArea {
  /// What kind of key this is, or is the template of. Nil unless an endorsement key may be of that kind.
  package var certifiableKind: Certificate.KeyKind? {
    switch fields.type {
    case TPM2_ALG_RSA: [2048: .rsa2048, 3072: .rsa3072][fields.parameters.rsaDetail.keyBits]
    case TPM2_ALG_ECC: [TPM2_ECC_NIST_P256: .p256, TPM2_ECC_NIST_P384: .p384][fields.parameters.eccDetail.curveID]
    default: nil
    }
  }

  /// The key as a certificate would state it.
  package var certifiableKey: Certificate.Key? {
    switch certifiableKind {
    case nil: return nil
    case .p256?: return (try? p256PublicKey()).map(Certificate.Key.p256)
    case .p384?:
      return P384PublicKey(x: fields.unique.ecc.x.content, y: fields.unique.ecc.y.content).map(Certificate.Key.p384)
    case .rsa2048?, .rsa3072?:
      guard case .rsa(let key)? = verifyingKey, 8 * key.modulus.count == fields.parameters.rsaDetail.keyBits else {
        return nil
      }
      return .rsa(key)
    }
  }

  /// Whether a credential can be made for it, which only its own TPM will open.
  package var isEndorsementKey: Bool {
    guard certifiableKey != nil, nameAlgorithm == .sha256 || nameAlgorithm == .sha384 else { return false }
    guard attributes.isSuperset(of: [.confined, .restricted, .decrypt]), !attributes.contains(.sign) else {
      return false
    }
    let cipher = fields.parameters.asymDetail.symmetric
    return cipher.algorithm == TPM2_ALG_AES && cipher.mode.aes == TPM2_ALG_CFB
      && [128, 256].contains(cipher.keyBits.aes)
  }
}
