import EnclaveCoding
import EnclaveCrypto
import FoundationEssentials

/// Issues X.509 certificates, and signs whatever it is given as the body of one.
struct SampleAuthority {
  static let time = Date(seconds: 1_800_000_000)
  private static let algorithm = der(0x30, der(6, [0x2A, 0x86, 0x48, 0xCE, 0x3D, 4, 3, 2]))

  private let key: SoftwareP256Key

  init() throws { key = try SoftwareP256Key(scalar: SecretBytes([UInt8](filler: 9))) }

  func root() throws -> [UInt8] {
    let isAuthority = Self.extending(19, Self.der(0x30, [1, 1, 0xFF]))
    return try signing(Self.body("root", Array(key.publicKey.derRepresentation), extensions: isAuthority))
  }

  /// The bodies of endorsement certificates: one for `key`, and one for an RSA key.
  static func endorsements(of key: P256PublicKey) -> [[UInt8]] {
    let numbers = der(0x30, der(2, [0] + .init(filler: 0xC5, 256)), der(2, [1, 0, 1]))
    let rsa = der(
      0x30, der(0x30, der(6, [0x2A, 0x86, 0x48, 0x86, 0xF7, 0x0D, 1, 1, 1]), [5, 0]), der(3, [0], numbers))
    let purposes = extending(15, [3, 2, 3, 0x28]) + extending(37, der(0x30, der(6, [0x67, 0x81, 5, 8, 1])))
    return [Array(key.derRepresentation), rsa].map { body("leaf", $0, extensions: purposes) }
  }

  func signing(_ body: [UInt8]) throws -> [UInt8] {
    let signed = Self.der(0x30, body)
    let signature = try key.signature(forDigest: HashAlgorithm.sha256.hash(signed))
    return Self.der(0x30, signed, Self.algorithm, Self.der(3, [0], Array(signature.derRepresentation)))
  }

  /// The body of a list that revokes those.
  static var revocations: [UInt8] {
    let (start, end) = (der(0x17, "200101000000Z".octets), der(0x17, "400101000000Z".octets))
    return Array([[2, 1, 1], algorithm, name("root"), start, end, der(0x30, der(0x30, [2, 1, 1], start))].joined())
  }

  private static func name(_ text: String) -> [UInt8] {
    der(0x30, der(0x31, der(0x30, der(6, [0x55, 4, 3]), der(12, text.octets))))
  }

  private static func body(_ subject: String, _ publicKey: [UInt8], extensions: [UInt8]) -> [UInt8] {
    let validity = der(0x30, der(0x17, "200101000000Z".octets), der(0x17, "400101000000Z".octets))
    let fields = [der(0xA0, [2, 1, 2]), [2, 1, 1], algorithm, name("root"), validity, name(subject), publicKey]
    return fields.joined() + der(0xA3, der(0x30, extensions))
  }

  private static func extending(_ number: UInt8, _ value: [UInt8]) -> [UInt8] {
    der(0x30, der(6, [0x55, 0x1D, number]), der(4, value))
  }

  private static func der(_ tag: UInt8, _ parts: [UInt8]...) -> [UInt8] {
    let content = Array(parts.joined())
    let digits = Array(Fields.bytes(of: content.count).drop { $0 == 0 })
    let length = content.count < 0x80 ? [UInt8(content.count)] : [0x80 | UInt8(digits.count)] + digits
    return [tag] + length + content
  }
}
