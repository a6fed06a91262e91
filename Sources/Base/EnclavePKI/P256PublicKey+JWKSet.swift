import EnclaveCrypto

extension P256PublicKey {
  /// With the `kid` that tokens carry, by which a server picks the key from a set.
  package var namedJWK: String { "\(jwkRepresentation.dropLast()),\"kid\":\"\(thumbprint)\"}" }

  package static func jwkSet(of keys: [P256PublicKey]) -> String {
    "{\"keys\":[\(keys.map(\.namedJWK).joined(separator: ","))]}"
  }
}
