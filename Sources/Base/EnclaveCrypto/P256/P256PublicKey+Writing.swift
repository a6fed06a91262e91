internal import CEnclaveCrypto
import FoundationEssentials

extension P256PublicKey {
  static let pemLabel: String = "PUBLIC KEY"

  /// All of a P-256 SubjectPublicKeyInfo (RFC 5480) that comes before the point. It never varies.
  private static let derPrefix: [UInt8] = [
    0x30, 0x59, 0x30, 0x13, 0x06, 0x07, 0x2a, 0x86, 0x48, 0xce, 0x3d, 0x02, 0x01,
    0x06, 0x08, 0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07, 0x03, 0x42, 0x00,
  ]

  /// The 65 bytes `04`, x, y, which is what Apple's `SecKeyCreateWithData` takes.
  public var x963Representation: Data { Data(point) }

  /// The 64 bytes x, y.
  public var rawRepresentation: Data { Data(point.dropFirst()) }

  /// The 33 bytes `02` or `03`, then x.
  public var compressedRepresentation: Data { Data([0x02 | point[64] & 1] + x) }

  /// A DER SubjectPublicKeyInfo.
  public var derRepresentation: Data { Data(Self.derPrefix + point) }

  /// A `PUBLIC KEY` block. As in CryptoKit, the last line has no line end.
  public var pemRepresentation: String {
    String(PEMBlock(label: Self.pemLabel, bytes: Self.derPrefix + point).text.dropLast())
  }

  /// A JSON Web Key with only the required members, in the canonical form of RFC 7638.
  public var jwkRepresentation: String {
    #"{"crv":"P-256","kty":"EC","x":"\#(TextEncoding.base64url.string(x))","y":"\#(TextEncoding.base64url.string(y))"}"#
  }

  /// A line for `authorized_keys`, with no comment and no line end.
  public var openSSHRepresentation: String { OpenSSHKey.line(for: self) }

  /// The SHA-256 JWK thumbprint of RFC 7638, in base64url: a stable name for the key.
  public var thumbprint: String {
    var digest = [UInt8](repeating: 0, count: HashAlgorithm.sha256.digestLength)
    Array(jwkRepresentation.utf8).withUnsafeBytes { enclave_sha256(EnclaveBytes($0), &digest) }
    return TextEncoding.base64url.string(digest)
  }
}
