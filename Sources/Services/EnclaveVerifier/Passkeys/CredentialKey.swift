import EnclaveCoding

/// A passkey's public key, from its COSE form (RFC 9053).
struct CredentialKey: Sendable {
  /// COSE's numbers, in the order in which they are offered.
  enum Algorithm: Int, CaseIterable, Sendable {
    case es256 = -7
    case edDSA = -8
    case es384 = -35
    case es512 = -36
    case ed448 = -53
    case rs256 = -257

    /// EdDSA does its own hashing.
    var hash: HashAlgorithm { self == .es384 ? .sha384 : self == .es512 ? .sha512 : .sha256 }
  }

  private enum Label {
    static let type: Int = 1
    static let algorithm: Int = 3
    static let curve: Int = -1
    static let x: Int = -2
    static let y: Int = -3
    static let modulus: Int = -1
    static let exponent: Int = -2
  }

  static let unsupported: EnclaveError = Refusal.wrongAlgorithm.error(
    "The passkey's algorithm is not ES256, ES384, ES512, RS256, Ed25519 or Ed448.", cause: .explained)
  private static let unfit: EnclaveError = .malformedPasskey("its public key does not fit its algorithm")

  let encoded: [UInt8]
  let algorithm: Algorithm
  let key: VerifyingKey

  init(_ encoded: [UInt8]) throws {
    let map = try CBOR(encoded)
    guard let algorithm = map[Label.algorithm]?.integer.flatMap(Algorithm.init) else { throw Self.unsupported }
    func coordinate(_ label: Int, _ length: Int) throws -> [UInt8] {
      guard let bytes = map[label]?.bytes, bytes.count == length else { throw Self.unfit }
      return bytes
    }
    func point(width: Int) throws -> [UInt8] { try [4] + coordinate(Label.x, width) + coordinate(Label.y, width) }

    (self.encoded, self.algorithm) = (encoded, algorithm)
    switch (algorithm, map[Label.type]?.integer, map[Label.curve]?.integer) {
    case (.es256, 2, 1): key = .ecdsa(.p256, try point(width: 32))
    case (.es384, 2, 2): key = .ecdsa(.p384, try point(width: 48))
    case (.es512, 2, 3): key = .ecdsa(.p521, try point(width: 66))
    case (.edDSA, 1, 6): key = .ed25519(try coordinate(Label.x, 32))
    case (.edDSA, 1, 7), (.ed448, 1, 7): key = .ed448(try coordinate(Label.x, 57))
    case (.rs256, 3, _):
      let modulus = (map[Label.modulus]?.bytes ?? []).drop { $0 == 0 }
      let exponent = (map[Label.exponent]?.bytes ?? []).drop { $0 == 0 }
      guard (256...1024).contains(modulus.count), exponent.count <= 4, Fields.number(exponent) >= 3 else {
        throw Self.unfit
      }
      key = .rsa(RSAPublicKey(modulus: Array(modulus), exponent: Fields.number(exponent)))
    default: throw Self.unfit
    }
  }

  var name: String {
    switch key {
    case .ecdsa(.p256, _): "ES256"
    case .ecdsa(.p384, _): "ES384"
    case .ecdsa(.p521, _): "ES512"
    case .rsa: "RS256"
    case .ed25519: "Ed25519"
    case .ed448: "Ed448"
    }
  }

  func signed(_ message: [UInt8], as signature: [UInt8]) -> Bool {
    key.isValid(signature: signature, for: message, hash: algorithm.hash)
  }
}
