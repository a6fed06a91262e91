import EnclaveCrypto
import FoundationEssentials
import Testing

/// Values that turn up once in 256 tries. They were found with pyca/cryptography.
@Suite struct LeadingZeroTests {
  /// The word "zero", from the scalar 0c to the scalar 017b.
  static let ciphertext = """
    04741dd5bda817d95e4626537320e5d55179983028b2f82c99d500c5ee8624e3c4
    0770b46a9c385fdc567383554887b1548eeb912c35ba5ca71995ff22cd4481d3
    8600ba6ff2a09cd154dafa03069ae1b95b628d2e
    """

  @Test(arguments: [("017b", 1), ("2b", 33), ("68", 64)]) func zeroInACoordinate(scalar: String, offset: Int) throws {
    let exported = try ExportedKey(scalar: scalar)
    let key = exported.key.publicKey
    try #require(exported["x963"][offset] == 0)
    for form in ["pem", "der", "x963", "raw", "compressed", "ssh", "jwk"] {
      #expect(try P256PublicKey(parsing: exported[form]) == key)
    }
    #expect(try key.derRepresentation == exported["der"])
    #expect(try key.compressedRepresentation == exported["compressed"])
    #expect(try P256PublicKey(x: Array(key.x.drop { $0 == 0 }), y: Array(key.y.drop { $0 == 0 })) == key)
    #expect(try P256PublicKey(x: [0] + key.x, y: [0] + key.y) == key)
    #expect(try key.isValidSignature(P256Signature(parsing: exported["signature.der"]), for: payload))
  }

  @Test(arguments: [
    (
      "3044021f7dac4fb9ccb8ea216d6fdbcb2ee921d50dd25b7eeea099dac9b21257b65aa5"
        + "022100cf8cedc634df8fc348e3eef1433f23c963d24e4bea51150be41233cf8dda86d3",
      "007dac4fb9ccb8ea216d6fdbcb2ee921d50dd25b7eeea099dac9b21257b65aa5",
      "cf8cedc634df8fc348e3eef1433f23c963d24e4bea51150be41233cf8dda86d3"
    ),
    (
      "3044022100e5b22258a175a3ec2dbd6d9863a919e94f8d710ebe69749972c6d844ae629a0e"
        + "021f3d324f28df47fd94c569a41ace1551e1f3253b9b70a50bef1d068f7ebb3d11",
      "e5b22258a175a3ec2dbd6d9863a919e94f8d710ebe69749972c6d844ae629a0e",
      "003d324f28df47fd94c569a41ace1551e1f3253b9b70a50bef1d068f7ebb3d11"
    ),
    (
      "3044022000a508c2182768b3e4e5634543d62b8ebfcb6e98f0476b51e7be1ff1653ab164"
        + "0220114eb49796fa28708de3a14def83c136926737e6c5d3534259c84b561c769087",
      "00a508c2182768b3e4e5634543d62b8ebfcb6e98f0476b51e7be1ff1653ab164",
      "114eb49796fa28708de3a14def83c136926737e6c5d3534259c84b561c769087"
    ),
  ])
  func zeroInASignature(der: String, r: String, s: String) throws {
    let signature = try P256Signature(r: Array(bytes(r).drop { $0 == 0 }), s: Array(bytes(s).drop { $0 == 0 }))
    #expect(signature.derRepresentation.hex == der)
    #expect(try P256Signature(derRepresentation: bytes(der)).rawRepresentation.hex == r + s)
    for form in [signature, signature.lowS] {
      #expect(try softwareKey("017b").publicKey.isValidSignature(form, for: Data("zero".utf8)))
    }
  }

  @Test func zeroInTheSharedSecret() throws {
    let key = try softwareKey("017b")
    let secret = try key.sharedSecret(with: softwareKey("0c").publicKey)
    #expect(secret.revealed == "00e58ecbb7749774edde2967e1f25ebbbf4501baafd9d40c5ce0374419290c08")
    #expect(try text(key.decrypt(bytes(Self.ciphertext), .default)) == "zero")
  }
}
