/// One of Apple's ECIES algorithms for P-256, named as in `SecKeyAlgorithm`.
///
/// Each is ECDH with an ephemeral key, the X9.63 KDF, and AES-128-GCM with a 16-byte IV. The `VariableIV` ones derive
/// that IV, and the legacy ones use zeros. `Standard` and `Cofactor` give the same bytes on P-256.
public struct ECIESAlgorithm: Hashable, Sendable, CustomStringConvertible {
  private let isCofactor: Bool
  private let hash: HashAlgorithm
  private let derivesIV: Bool

  /// The name as Apple spells it.
  public var description: String {
    let variant = (isCofactor ? "Cofactor" : "Standard") + (derivesIV ? "VariableIV" : "")
    return "eciesEncryption\(variant)X963\(hash.description.uppercased())AESGCM"
  }

  /// Finds an algorithm by Apple's name for it, in any letter case, with or without `kSecKeyAlgorithm` before it.
  public init?(name: String) {
    let prefix = "kseckeyalgorithm"
    let lowered = name.lowercased()
    let plain = lowered.dropFirst(lowered.hasPrefix(prefix) ? prefix.count : 0)
    guard let match = Self.all.first(where: { $0.description.lowercased() == plain }) else { return nil }
    self = match
  }

  private init(cofactor: Bool, _ hash: HashAlgorithm, derivesIV: Bool) {
    self.isCofactor = cofactor
    self.hash = hash
    self.derivesIV = derivesIV
  }

  /// `eciesEncryptionCofactorVariableIVX963SHA256AESGCM`.
  public static let `default`: ECIESAlgorithm = .eciesEncryptionCofactorVariableIVX963SHA256AESGCM

  /// All 18 names.
  package static let all: [ECIESAlgorithm] = [false, true].flatMap { cofactor in
    constructions.map { ECIESAlgorithm(cofactor: cofactor, $0.hash, derivesIV: $0.derivesIV) }
  }

  /// The nine that differ in their bytes, with the commonest first.
  package static let constructions: [ECIESAlgorithm] =
    [HashAlgorithm.sha256, .sha384, .sha512, .sha224].flatMap { hash in
      [true, false].map { ECIESAlgorithm(cofactor: true, hash, derivesIV: $0) }
    } + [.eciesEncryptionCofactorX963SHA1AESGCM]

  /// The AES key, then the IV: 16 bytes of each.
  func keyAndIV(from secret: P256SharedSecret, ephemeralKey: P256PublicKey) throws -> SecretBytes {
    let derived = try secret.x963DerivedSymmetricKey(
      using: hash, sharedInfo: ephemeralKey.point, outputByteCount: derivesIV ? 32 : 16)
    return derivesIV ? derived : derived + SecretBytes(count: 16) { _ in }
  }
}

extension ECIESAlgorithm {
  /// Standard ECDH, SHA-1 and a zero IV.
  public static let eciesEncryptionStandardX963SHA1AESGCM: ECIESAlgorithm =
    ECIESAlgorithm(cofactor: false, .sha1, derivesIV: false)
  /// Standard ECDH, SHA-224 and a zero IV.
  public static let eciesEncryptionStandardX963SHA224AESGCM: ECIESAlgorithm =
    ECIESAlgorithm(cofactor: false, .sha224, derivesIV: false)
  /// Standard ECDH, SHA-256 and a zero IV.
  public static let eciesEncryptionStandardX963SHA256AESGCM: ECIESAlgorithm =
    ECIESAlgorithm(cofactor: false, .sha256, derivesIV: false)
  /// Standard ECDH, SHA-384 and a zero IV.
  public static let eciesEncryptionStandardX963SHA384AESGCM: ECIESAlgorithm =
    ECIESAlgorithm(cofactor: false, .sha384, derivesIV: false)
  /// Standard ECDH, SHA-512 and a zero IV.
  public static let eciesEncryptionStandardX963SHA512AESGCM: ECIESAlgorithm =
    ECIESAlgorithm(cofactor: false, .sha512, derivesIV: false)
  /// Standard ECDH, SHA-224 and a derived IV.
  public static let eciesEncryptionStandardVariableIVX963SHA224AESGCM: ECIESAlgorithm =
    ECIESAlgorithm(cofactor: false, .sha224, derivesIV: true)
  /// Standard ECDH, SHA-256 and a derived IV.
  public static let eciesEncryptionStandardVariableIVX963SHA256AESGCM: ECIESAlgorithm =
    ECIESAlgorithm(cofactor: false, .sha256, derivesIV: true)
  /// Standard ECDH, SHA-384 and a derived IV.
  public static let eciesEncryptionStandardVariableIVX963SHA384AESGCM: ECIESAlgorithm =
    ECIESAlgorithm(cofactor: false, .sha384, derivesIV: true)
  /// Standard ECDH, SHA-512 and a derived IV.
  public static let eciesEncryptionStandardVariableIVX963SHA512AESGCM: ECIESAlgorithm =
    ECIESAlgorithm(cofactor: false, .sha512, derivesIV: true)
  /// Cofactor ECDH, SHA-1 and a zero IV.
  public static let eciesEncryptionCofactorX963SHA1AESGCM: ECIESAlgorithm =
    ECIESAlgorithm(cofactor: true, .sha1, derivesIV: false)
  /// Cofactor ECDH, SHA-224 and a zero IV.
  public static let eciesEncryptionCofactorX963SHA224AESGCM: ECIESAlgorithm =
    ECIESAlgorithm(cofactor: true, .sha224, derivesIV: false)
  /// Cofactor ECDH, SHA-256 and a zero IV.
  public static let eciesEncryptionCofactorX963SHA256AESGCM: ECIESAlgorithm =
    ECIESAlgorithm(cofactor: true, .sha256, derivesIV: false)
  /// Cofactor ECDH, SHA-384 and a zero IV.
  public static let eciesEncryptionCofactorX963SHA384AESGCM: ECIESAlgorithm =
    ECIESAlgorithm(cofactor: true, .sha384, derivesIV: false)
  /// Cofactor ECDH, SHA-512 and a zero IV.
  public static let eciesEncryptionCofactorX963SHA512AESGCM: ECIESAlgorithm =
    ECIESAlgorithm(cofactor: true, .sha512, derivesIV: false)
  /// Cofactor ECDH, SHA-224 and a derived IV.
  public static let eciesEncryptionCofactorVariableIVX963SHA224AESGCM: ECIESAlgorithm =
    ECIESAlgorithm(cofactor: true, .sha224, derivesIV: true)
  /// Cofactor ECDH, SHA-256 and a derived IV.
  public static let eciesEncryptionCofactorVariableIVX963SHA256AESGCM: ECIESAlgorithm =
    ECIESAlgorithm(cofactor: true, .sha256, derivesIV: true)
  /// Cofactor ECDH, SHA-384 and a derived IV.
  public static let eciesEncryptionCofactorVariableIVX963SHA384AESGCM: ECIESAlgorithm =
    ECIESAlgorithm(cofactor: true, .sha384, derivesIV: true)
  /// Cofactor ECDH, SHA-512 and a derived IV.
  public static let eciesEncryptionCofactorVariableIVX963SHA512AESGCM: ECIESAlgorithm =
    ECIESAlgorithm(cofactor: true, .sha512, derivesIV: true)
}
