import FoundationEssentials

/// A key (RFC 7518, 6.2), or a set of them (RFC 7517, 5).
struct JSONWebKey: Decodable {
  private let kty: String?
  private let crv: String?
  private let x: String?
  private let y: String?
  private let d: String?
  private let keys: [JSONWebKey]?

  /// What every key has once.
  static let marker: String = #""kty""#

  /// Names that a message may repeat. Anything else in the input could be a secret.
  private static let knownNames: [String] = [
    "RSA", "Ed25519", "Ed448", "X25519", "X448", "P-384", "P-521", "secp256k1",
  ]

  /// Nil if the text does not look like JSON.
  static func read(_ text: InputText) throws -> P256PublicKey? {
    let isList = text.firstVisible == UInt8(ascii: "[")
    guard isList || text.firstVisible == UInt8(ascii: "{"), let type = text.find(marker) else { return nil }
    // Counting catches keys on successive lines too, which are not one JSON document.
    guard text.find(marker, from: type.upperBound) == nil else { throw KeyRefusal.several }
    let decoder = JSONDecoder()
    let document =
      isList
      ? try? decoder.decode([JSONWebKey].self, from: text.bytes).first
      : try? decoder.decode(JSONWebKey.self, from: text.bytes)
    guard let document else { throw KeyRefusal.damaged("JWK") }
    return try (document.keys?.first ?? document).publicKey()
  }

  private func publicKey() throws -> P256PublicKey {
    guard d == nil, kty != "oct" else { throw KeyRefusal.privateKey }
    guard kty == "EC" else { throw KeyRefusal.otherAlgorithm(Self.knownNames.first { $0 == kty || $0 == crv }) }
    guard crv == "P-256" else { throw KeyRefusal.otherCurve(Self.knownNames.first { $0 == crv }) }
    return try P256PublicKey(x: Self.coordinate(x), y: Self.coordinate(y))
  }

  private static func coordinate(_ member: String?) throws -> [UInt8] {
    guard let member, let bytes = InputText(Data(member.utf8)).decoded(as: .base64), !bytes.isEmpty else {
      throw KeyRefusal.damaged("JWK")
    }
    return Array(bytes)
  }
}
