internal import CEnclaveMU
import EnclaveCrypto
import EnclavePKI

/// Where the TCG's EK Credential Profile (2.2.1) puts one kind of endorsement key, and how that key is derived.
package struct EndorsementProfile: Hashable, Sendable {
  package static let p256: EndorsementProfile = Self(isRSA: false, isHighRange: false, certificateIndex: 0x01C0_000A)
  /// Best first: deriving an RSA key takes a chip many seconds.
  package static let all: [EndorsementProfile] = [
    p256, Self(isRSA: false, isHighRange: true, certificateIndex: 0x01C0_0014),
    Self(isRSA: true, isHighRange: false, certificateIndex: 0x01C0_0002),
    Self(isRSA: true, isHighRange: true, certificateIndex: 0x01C0_0012),
  ]
  /// Where a maker may keep the certificates between an endorsement key's and its root.
  package static let chainIndices: ClosedRange<UInt32> = 0x01C0_0100...0x01C0_01FF
  package static let persistentHandles: ClosedRange<UInt32> = 0x8101_0000...0x8101_00FF

  /// The profile's policy A, which is PolicySecret on the endorsement hierarchy, and its policy B.
  private static let lowPolicy: String = "837197674484b3f81a90cc8d46a5d724fd52d76e06520b64f2a1da1b331469aa"
  private static let highPolicy: String = "ca3d0a99a2b93906f7a3342414efcfb3a385d44cd1fd459089d19b5071c0b7a0"

  package let isRSA: Bool
  private let isHighRange: Bool
  package let certificateIndex: UInt32

  package var nonceIndex: UInt32? { isHighRange ? nil : certificateIndex + 1 }
  package var templateIndex: UInt32 { certificateIndex + (isHighRange ? 1 : 2) }

  /// `stored` and `nonce` are what the maker left in those two indices, if anything.
  package func template(stored: [UInt8]? = nil, nonce: [UInt8]? = nil) throws -> PublicArea {
    var fields = try stored.map { try Wire.decode($0, as: TPMT_PUBLIC(), Tss2_MU_TPMT_PUBLIC_Unmarshal) } ?? usual()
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
    fields.authPolicy = try TPM2B_DIGEST([UInt8](hex: isHighRange ? Self.highPolicy : Self.lowPolicy) ?? [])
    if isRSA {
      fields.type = TPM2_ALG_RSA
      fields.parameters = TPMU_PUBLIC_PARMS()
      fields.parameters.rsaDetail.scheme.scheme = TPM2_ALG_NULL
      fields.parameters.rsaDetail.keyBits = 2048
    }
    fields.parameters.asymDetail.symmetric = .aes128CFB
    return fields
  }
}

extension PublicArea {
  /// The key as a certificate would state it, or nil unless it is RSA 2048 or P-256.
  package var certifiableKey: Certificate.Key? {
    guard fields.type == TPM2_ALG_RSA else { return (try? p256PublicKey()).map(Certificate.Key.p256) }
    let (detail, modulus) = (fields.parameters.rsaDetail, fields.unique.rsa.content)
    guard detail.keyBits == 2048, modulus.count == 256 else { return nil }
    return .rsa2048(RSAPublicKey(modulus: modulus, exponent: detail.exponent == 0 ? 65537 : detail.exponent))
  }

  /// Whether a credential can be made for it, which only its own TPM will open.
  package var isEndorsementKey: Bool {
    let cipher = fields.parameters.asymDetail.symmetric
    return certifiableKey != nil && nameAlgorithm == .sha256 && !attributes.contains(.sign)
      && attributes.isSuperset(of: [.confined, .restricted, .decrypt])
      && (cipher.algorithm, cipher.keyBits.aes, cipher.mode.aes) == (TPM2_ALG_AES, 128, TPM2_ALG_CFB)
  }
}
