import Foundation

/// An algorithm for a key, by Apple's name and identifier.
public struct SecKeyAlgorithm: RawRepresentable, Hashable, Sendable {
  let identifier: String

  /// Apple's identifier.
  public var rawValue: CFString { NSString(string: identifier) }

  /// Makes one from its identifier.
  public init(rawValue: CFString) { identifier = rawValue.plain }

  private init(_ name: String) { identifier = "algid:" + name }

  /// ECDSA of any digest, as r and s.
  public static let ecdsaSignatureRFC4754: Self = Self("sign:ECDSA:RFC4754")
  /// The newer name for that.
  public static let ecdsaSignatureDigestRFC4754: Self = Self("sign:ECDSA:digest-RFC4754")
  /// ECDSA of any digest, in DER.
  public static let ecdsaSignatureDigestX962: Self = Self("sign:ECDSA:digest-X962")
  /// ECDSA of a digest with SHA-1, in DER.
  public static let ecdsaSignatureDigestX962SHA1: Self = Self("sign:ECDSA:digest-X962:SHA1")
  /// ECDSA of a digest with SHA-224, in DER.
  public static let ecdsaSignatureDigestX962SHA224: Self = Self("sign:ECDSA:digest-X962:SHA224")
  /// ECDSA of a digest with SHA-256, in DER.
  public static let ecdsaSignatureDigestX962SHA256: Self = Self("sign:ECDSA:digest-X962:SHA256")
  /// ECDSA of a digest with SHA-384, in DER.
  public static let ecdsaSignatureDigestX962SHA384: Self = Self("sign:ECDSA:digest-X962:SHA384")
  /// ECDSA of a digest with SHA-512, in DER.
  public static let ecdsaSignatureDigestX962SHA512: Self = Self("sign:ECDSA:digest-X962:SHA512")
  /// ECDSA of a message with SHA-1, in DER.
  public static let ecdsaSignatureMessageX962SHA1: Self = Self("sign:ECDSA:message-X962:SHA1")
  /// ECDSA of a message with SHA-224, in DER.
  public static let ecdsaSignatureMessageX962SHA224: Self = Self("sign:ECDSA:message-X962:SHA224")
  /// ECDSA of a message with SHA-256, in DER.
  public static let ecdsaSignatureMessageX962SHA256: Self = Self("sign:ECDSA:message-X962:SHA256")
  /// ECDSA of a message with SHA-384, in DER.
  public static let ecdsaSignatureMessageX962SHA384: Self = Self("sign:ECDSA:message-X962:SHA384")
  /// ECDSA of a message with SHA-512, in DER.
  public static let ecdsaSignatureMessageX962SHA512: Self = Self("sign:ECDSA:message-X962:SHA512")
  /// ECDSA of a digest with SHA-1, as r and s.
  public static let ecdsaSignatureDigestRFC4754SHA1: Self = Self("sign:ECDSA:digest-RFC4754:SHA1")
  /// ECDSA of a digest with SHA-224, as r and s.
  public static let ecdsaSignatureDigestRFC4754SHA224: Self = Self("sign:ECDSA:digest-RFC4754:SHA224")
  /// ECDSA of a digest with SHA-256, as r and s.
  public static let ecdsaSignatureDigestRFC4754SHA256: Self = Self("sign:ECDSA:digest-RFC4754:SHA256")
  /// ECDSA of a digest with SHA-384, as r and s.
  public static let ecdsaSignatureDigestRFC4754SHA384: Self = Self("sign:ECDSA:digest-RFC4754:SHA384")
  /// ECDSA of a digest with SHA-512, as r and s.
  public static let ecdsaSignatureDigestRFC4754SHA512: Self = Self("sign:ECDSA:digest-RFC4754:SHA512")
  /// ECDSA of a message with SHA-1, as r and s.
  public static let ecdsaSignatureMessageRFC4754SHA1: Self = Self("sign:ECDSA:message-RFC4754:SHA1")
  /// ECDSA of a message with SHA-224, as r and s.
  public static let ecdsaSignatureMessageRFC4754SHA224: Self = Self("sign:ECDSA:message-RFC4754:SHA224")
  /// ECDSA of a message with SHA-256, as r and s.
  public static let ecdsaSignatureMessageRFC4754SHA256: Self = Self("sign:ECDSA:message-RFC4754:SHA256")
  /// ECDSA of a message with SHA-384, as r and s.
  public static let ecdsaSignatureMessageRFC4754SHA384: Self = Self("sign:ECDSA:message-RFC4754:SHA384")
  /// ECDSA of a message with SHA-512, as r and s.
  public static let ecdsaSignatureMessageRFC4754SHA512: Self = Self("sign:ECDSA:message-RFC4754:SHA512")
  /// ECIES with SHA-1 and a zero IV.
  public static let eciesEncryptionStandardX963SHA1AESGCM: Self = Self("encrypt:ECIES:ECDH:KDFX963:SHA1:AESGCM")
  /// ECIES with SHA-224 and a zero IV.
  public static let eciesEncryptionStandardX963SHA224AESGCM: Self = Self("encrypt:ECIES:ECDH:KDFX963:SHA224:AESGCM")
  /// ECIES with SHA-256 and a zero IV.
  public static let eciesEncryptionStandardX963SHA256AESGCM: Self = Self("encrypt:ECIES:ECDH:KDFX963:SHA256:AESGCM")
  /// ECIES with SHA-384 and a zero IV.
  public static let eciesEncryptionStandardX963SHA384AESGCM: Self = Self("encrypt:ECIES:ECDH:KDFX963:SHA384:AESGCM")
  /// ECIES with SHA-512 and a zero IV.
  public static let eciesEncryptionStandardX963SHA512AESGCM: Self = Self("encrypt:ECIES:ECDH:KDFX963:SHA512:AESGCM")
  /// ECIES with SHA-224 and a derived IV.
  public static let eciesEncryptionStandardVariableIVX963SHA224AESGCM: Self = Self(
    "encrypt:ECIES:ECDH:KDFX963:SHA224:AESGCM-KDFIV")
  /// ECIES with SHA-256 and a derived IV.
  public static let eciesEncryptionStandardVariableIVX963SHA256AESGCM: Self = Self(
    "encrypt:ECIES:ECDH:KDFX963:SHA256:AESGCM-KDFIV")
  /// ECIES with SHA-384 and a derived IV.
  public static let eciesEncryptionStandardVariableIVX963SHA384AESGCM: Self = Self(
    "encrypt:ECIES:ECDH:KDFX963:SHA384:AESGCM-KDFIV")
  /// ECIES with SHA-512 and a derived IV.
  public static let eciesEncryptionStandardVariableIVX963SHA512AESGCM: Self = Self(
    "encrypt:ECIES:ECDH:KDFX963:SHA512:AESGCM-KDFIV")
  /// ECDH, with the bare result.
  public static let ecdhKeyExchangeStandard: Self = Self("keyexchange:ECDH")
  /// ECDH, then the KDF of ANSI X9.63 with SHA-1.
  public static let ecdhKeyExchangeStandardX963SHA1: Self = Self("keyexchange:ECDH:KDFX963:SHA1")
  /// ECDH, then the KDF of ANSI X9.63 with SHA-224.
  public static let ecdhKeyExchangeStandardX963SHA224: Self = Self("keyexchange:ECDH:KDFX963:SHA224")
  /// ECDH, then the KDF of ANSI X9.63 with SHA-256.
  public static let ecdhKeyExchangeStandardX963SHA256: Self = Self("keyexchange:ECDH:KDFX963:SHA256")
  /// ECDH, then the KDF of ANSI X9.63 with SHA-384.
  public static let ecdhKeyExchangeStandardX963SHA384: Self = Self("keyexchange:ECDH:KDFX963:SHA384")
  /// ECDH, then the KDF of ANSI X9.63 with SHA-512.
  public static let ecdhKeyExchangeStandardX963SHA512: Self = Self("keyexchange:ECDH:KDFX963:SHA512")
  /// ECIES with SHA-1 and a zero IV.
  public static let eciesEncryptionCofactorX963SHA1AESGCM: Self = Self("encrypt:ECIES:ECDHC:KDFX963:SHA1:AESGCM")
  /// ECIES with SHA-224 and a zero IV.
  public static let eciesEncryptionCofactorX963SHA224AESGCM: Self = Self("encrypt:ECIES:ECDHC:KDFX963:SHA224:AESGCM")
  /// ECIES with SHA-256 and a zero IV.
  public static let eciesEncryptionCofactorX963SHA256AESGCM: Self = Self("encrypt:ECIES:ECDHC:KDFX963:SHA256:AESGCM")
  /// ECIES with SHA-384 and a zero IV.
  public static let eciesEncryptionCofactorX963SHA384AESGCM: Self = Self("encrypt:ECIES:ECDHC:KDFX963:SHA384:AESGCM")
  /// ECIES with SHA-512 and a zero IV.
  public static let eciesEncryptionCofactorX963SHA512AESGCM: Self = Self("encrypt:ECIES:ECDHC:KDFX963:SHA512:AESGCM")
  /// ECIES with SHA-224 and a derived IV.
  public static let eciesEncryptionCofactorVariableIVX963SHA224AESGCM: Self = Self(
    "encrypt:ECIES:ECDHC:KDFX963:SHA224:AESGCM-KDFIV")
  /// ECIES with SHA-256 and a derived IV.
  public static let eciesEncryptionCofactorVariableIVX963SHA256AESGCM: Self = Self(
    "encrypt:ECIES:ECDHC:KDFX963:SHA256:AESGCM-KDFIV")
  /// ECIES with SHA-384 and a derived IV.
  public static let eciesEncryptionCofactorVariableIVX963SHA384AESGCM: Self = Self(
    "encrypt:ECIES:ECDHC:KDFX963:SHA384:AESGCM-KDFIV")
  /// ECIES with SHA-512 and a derived IV.
  public static let eciesEncryptionCofactorVariableIVX963SHA512AESGCM: Self = Self(
    "encrypt:ECIES:ECDHC:KDFX963:SHA512:AESGCM-KDFIV")
  /// ECDH, with the bare result.
  public static let ecdhKeyExchangeCofactor: Self = Self("keyexchange:ECDHC")
  /// ECDH, then the KDF of ANSI X9.63 with SHA-1.
  public static let ecdhKeyExchangeCofactorX963SHA1: Self = Self("keyexchange:ECDHC:KDFX963:SHA1")
  /// ECDH, then the KDF of ANSI X9.63 with SHA-224.
  public static let ecdhKeyExchangeCofactorX963SHA224: Self = Self("keyexchange:ECDHC:KDFX963:SHA224")
  /// ECDH, then the KDF of ANSI X9.63 with SHA-256.
  public static let ecdhKeyExchangeCofactorX963SHA256: Self = Self("keyexchange:ECDHC:KDFX963:SHA256")
  /// ECDH, then the KDF of ANSI X9.63 with SHA-384.
  public static let ecdhKeyExchangeCofactorX963SHA384: Self = Self("keyexchange:ECDHC:KDFX963:SHA384")
  /// ECDH, then the KDF of ANSI X9.63 with SHA-512.
  public static let ecdhKeyExchangeCofactorX963SHA512: Self = Self("keyexchange:ECDHC:KDFX963:SHA512")
  /// RSA, which is refused.
  public static let rsaEncryptionOAEPSHA1: Self = Self("encrypt:RSA:OAEP:SHA1")
  /// RSA, which is refused.
  public static let rsaEncryptionOAEPSHA1AESGCM: Self = Self("encrypt:RSA:OAEP:SHA1:AESGCM")
  /// RSA, which is refused.
  public static let rsaEncryptionOAEPSHA224: Self = Self("encrypt:RSA:OAEP:SHA224")
  /// RSA, which is refused.
  public static let rsaEncryptionOAEPSHA224AESGCM: Self = Self("encrypt:RSA:OAEP:SHA224:AESGCM")
  /// RSA, which is refused.
  public static let rsaEncryptionOAEPSHA256: Self = Self("encrypt:RSA:OAEP:SHA256")
  /// RSA, which is refused.
  public static let rsaEncryptionOAEPSHA256AESGCM: Self = Self("encrypt:RSA:OAEP:SHA256:AESGCM")
  /// RSA, which is refused.
  public static let rsaEncryptionOAEPSHA384: Self = Self("encrypt:RSA:OAEP:SHA384")
  /// RSA, which is refused.
  public static let rsaEncryptionOAEPSHA384AESGCM: Self = Self("encrypt:RSA:OAEP:SHA384:AESGCM")
  /// RSA, which is refused.
  public static let rsaEncryptionOAEPSHA512: Self = Self("encrypt:RSA:OAEP:SHA512")
  /// RSA, which is refused.
  public static let rsaEncryptionOAEPSHA512AESGCM: Self = Self("encrypt:RSA:OAEP:SHA512:AESGCM")
  /// RSA, which is refused.
  public static let rsaEncryptionPKCS1: Self = Self("encrypt:RSA:PKCS1")
  /// RSA, which is refused.
  public static let rsaEncryptionRaw: Self = Self("encrypt:RSA:raw")
  /// RSA, which is refused.
  public static let rsaSignatureDigestPKCS1v15Raw: Self = Self("sign:RSA:digest-PKCS1v15")
  /// RSA, which is refused.
  public static let rsaSignatureDigestPKCS1v15SHA1: Self = Self("sign:RSA:digest-PKCS1v15:SHA1")
  /// RSA, which is refused.
  public static let rsaSignatureDigestPKCS1v15SHA224: Self = Self("sign:RSA:digest-PKCS1v15:SHA224")
  /// RSA, which is refused.
  public static let rsaSignatureDigestPKCS1v15SHA256: Self = Self("sign:RSA:digest-PKCS1v15:SHA256")
  /// RSA, which is refused.
  public static let rsaSignatureDigestPKCS1v15SHA384: Self = Self("sign:RSA:digest-PKCS1v15:SHA384")
  /// RSA, which is refused.
  public static let rsaSignatureDigestPKCS1v15SHA512: Self = Self("sign:RSA:digest-PKCS1v15:SHA512")
  /// RSA, which is refused.
  public static let rsaSignatureDigestPSSSHA1: Self = Self("sign:RSA:digest-PSS:SHA1:SHA1:20")
  /// RSA, which is refused.
  public static let rsaSignatureDigestPSSSHA224: Self = Self("sign:RSA:digest-PSS:SHA224:SHA224:28")
  /// RSA, which is refused.
  public static let rsaSignatureDigestPSSSHA256: Self = Self("sign:RSA:digest-PSS:SHA256:SHA256:32")
  /// RSA, which is refused.
  public static let rsaSignatureDigestPSSSHA384: Self = Self("sign:RSA:digest-PSS:SHA384:SHA384:48")
  /// RSA, which is refused.
  public static let rsaSignatureDigestPSSSHA512: Self = Self("sign:RSA:digest-PSS:SHA512:SHA512:64")
  /// RSA, which is refused.
  public static let rsaSignatureMessagePKCS1v15SHA1: Self = Self("sign:RSA:message-PKCS1v15:SHA1")
  /// RSA, which is refused.
  public static let rsaSignatureMessagePKCS1v15SHA224: Self = Self("sign:RSA:message-PKCS1v15:SHA224")
  /// RSA, which is refused.
  public static let rsaSignatureMessagePKCS1v15SHA256: Self = Self("sign:RSA:message-PKCS1v15:SHA256")
  /// RSA, which is refused.
  public static let rsaSignatureMessagePKCS1v15SHA384: Self = Self("sign:RSA:message-PKCS1v15:SHA384")
  /// RSA, which is refused.
  public static let rsaSignatureMessagePKCS1v15SHA512: Self = Self("sign:RSA:message-PKCS1v15:SHA512")
  /// RSA, which is refused.
  public static let rsaSignatureMessagePSSSHA1: Self = Self("sign:RSA:message-PSS:SHA1:SHA1:20")
  /// RSA, which is refused.
  public static let rsaSignatureMessagePSSSHA224: Self = Self("sign:RSA:message-PSS:SHA224:SHA224:28")
  /// RSA, which is refused.
  public static let rsaSignatureMessagePSSSHA256: Self = Self("sign:RSA:message-PSS:SHA256:SHA256:32")
  /// RSA, which is refused.
  public static let rsaSignatureMessagePSSSHA384: Self = Self("sign:RSA:message-PSS:SHA384:SHA384:48")
  /// RSA, which is refused.
  public static let rsaSignatureMessagePSSSHA512: Self = Self("sign:RSA:message-PSS:SHA512:SHA512:64")
  /// RSA, which is refused.
  public static let rsaSignatureRaw: Self = Self("sign:RSA:raw")
}
