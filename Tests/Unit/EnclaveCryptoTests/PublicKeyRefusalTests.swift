import EnclaveCrypto
import EnclavePKI
import EnclaveTestSupport
import FoundationEssentials
import Testing

@Suite struct PublicKeyRefusalTests {
  static let prime = "ffffffff00000001000000000000000000000000ffffffffffffffffffffffff"
  static let zero = String(repeating: "0", count: 64)
  /// The y of the point whose x is 0, and so also `prime` to a reader that reduces it.
  static let yAtZero = "66485c780e2f83d72433bd5d84a06bb6541c2af31dae871728bf856a174f93f4"

  static func pair(_ curve: String) -> String { "openssl ecparam -genkey -noout -name \(curve)" }
  static func ssh(_ type: String) -> String { "ssh-keygen -q -N '' -f id -t \(type); cat id" }

  /// Scripts that write a bad key, by what the refusal must say.
  static let scripts: [String: [String]] = [
    "on the curve P-384": [
      pair("P-384") + " | openssl pkey -pubout", pair("P-384") + " | openssl pkey -pubout -outform DER | tail -c 97",
      pair("P-384") + " > k; openssl req -x509 -new -key k -subj /CN=test", ssh("ecdsa -b 384") + ".pub",
      "sed s/P-256/P-384/ jwk",
    ],
    "on the curve P-521": [pair("P-521") + " | openssl pkey -pubout -outform DER | base64"],
    "on the curve secp256k1": [
      pair("secp256k1") + " | openssl pkey -pubout", pair("secp256k1") + " | openssl ec -pubout -param_enc explicit",
    ],
    "is for RSA": [
      "openssl genrsa 1024 | openssl pkey -pubout", "openssl genrsa 1024 | openssl rsa -RSAPublicKey_out",
      ssh("rsa -b 1024") + ".pub",
    ],
    "is for Ed25519": [
      "openssl genpkey -algorithm ed25519 | openssl pkey -pubout", ssh("ed25519") + ".pub",
      #"echo '{"kty":"OKP","crv":"Ed25519","x":"AA"}'"#,
    ],
    "holds a private key": [
      "cat private", "cat pem private", "openssl ec -in private", "openssl ec -in private -outform DER",
      "openssl ec -in private -aes128 -passout pass:test", "openssl pkcs8 -topk8 -nocrypt -in private -outform DER",
      "openssl pkcs8 -topk8 -in private -passout pass:test -outform DER", "grep -v ^- private", "head -n 2 private",
      "openssl genpkey -algorithm ed25519 | grep -v ^- | tr -d '\\n'", "cat x963; head -c 32 raw", ssh("ecdsa"),
    ],
    "32 bytes long": ["head -c 32 raw", "head -c 32 raw | basenc --base16 -w0"],
    "several keys": [
      "cat pem pem", "cat der der", "cat ssh; echo; cat ssh", "cat jwk; echo; cat jwk", "cat pem ssh", "cat pem jwk",
      #"echo "{\"keys\": [$(cat jwk), $(cat jwk)]}""#, "for n in 1 2; do base64 -w0 x963; echo; done",
      "for n in 1 2; do \(PublicKeyFormTests.makeCertificate); done",
    ],
    "no END line": ["head -n 2 pem"],
    "not base64": ["sed '2s/^./?/' pem"],
    "well-formed PEM": ["sed 3d pem"],
    "well-formed OpenSSH": ["head -c 100 ssh"],
    "well-formed JWK": [
      "head -c 60 jwk", #"sed 's/"y"/"z"/' jwk"#, #"sed 's/kid/\\q/' jwk"#, "sed 's/kid/\\xff/' jwk",
    ],
    "\"CERTIFICATE REQUEST\", but no public key": ["openssl req -new -key private -subj /CN=test"],
    "any known form": ["echo hello, world", "head -c 90 der", "cat signature.der", "printf '%063d?' 0"],
    "public key is empty": ["true", "echo"],
  ]

  @Test(arguments: scripts.keys.sorted()) func eachMistakeIsNamed(words: String) throws {
    let exported = try ExportedKey()
    for script in try #require(Self.scripts[words]) {
      let input = try exported.shell("rm -f id id.pub; " + script)
      let error = try #require(throws: EnclaveError.self, "\(script)") { try P256PublicKey(parsing: input) }
      #expect(error.code == .malformedInput && error.message.contains(words), "\(script)")
      #expect(try errorQueueIsEmpty())
    }
  }

  @Test func aPrivateKeyIsNeverQuoted() throws {
    let lines = try text(ExportedKey()["private"]).split(separator: "\n").filter { !$0.hasPrefix("-") }
    for secret in lines {
      for input in [
        String(secret), "-----BEGIN \(secret)-----", "ssh-\(secret) AAAA", #"{"kty":"\#(secret)"}"#,
        #"{"kty":"EC","crv":"\#(secret)"}"#,
      ] {
        let error = try #require(throws: EnclaveError.self) { try P256PublicKey(parsing: Data(input.utf8)) }
        #expect(!error.description.contains(secret.prefix(12)))
      }
    }
  }

  @Test func ourOwnKeyFileIsNamedAsSuch() throws {
    let der = try TSS2Key(emptyAuth: true, parent: 0x8100_0001, publicArea: [0, 0], privateArea: [0, 0]).der()
    let file = PEMBlock(label: TSS2Key.pemLabel, bytes: der).text + PEMBlock(label: "ENCLAVE KEY", bytes: [1]).text
    for input in variations(ofText: file) + [Data(der)] {
      expectError(.malformedInput, cause: .keyFileForPublicKey) { try P256PublicKey(parsing: input) }
    }
  }

  @Test(arguments: [
    ("04" + zero + yAtZero.dropLast() + "5", "not a point on the P-256 curve"),
    ("02" + zero.dropLast() + "1", "not a point on the P-256 curve"),
    ("04" + prime + yAtZero, "not canonical"),
    ("04" + zero + prime, "not canonical"),
    ("02" + prime, "not canonical"),
    ("00", "infinity"),
    ("04" + zero + zero, "infinity"),
  ])
  func invalidPointsAreNamed(point: String, words: String) throws {
    let count = UInt8(point.count / 2)
    let der = "30\([count + 24].hex)301306072a8648ce3d020106082a8648ce3d03010703\([count + 1].hex)00\(point)"
    let pem = PEMBlock(label: "PUBLIC KEY", bytes: Array(try bytes(der))).text
    for input in [try bytes(point), Data(point.utf8), try bytes(der), Data(pem.utf8)] {
      try expectRefusal(saying: words) { try P256PublicKey(parsing: input) }
    }
  }

  @Test func onlyTheCanonicalSpellingOfAPointIsTaken() throws {
    let y = Array(try bytes(Self.yAtZero))
    #expect(try P256PublicKey(x: [], y: y).compressedRepresentation.hex == "02" + Self.zero)
    try expectRefusal(saying: "not canonical") { try P256PublicKey(x: [1] + Array(bytes(Self.zero)), y: y) }
    try expectRefusal(saying: "not an encoded P-256 point") {
      try P256PublicKey(x963Representation: bytes("06" + Self.zero + Self.yAtZero))
    }
  }

  @Test func theLimitIsOneMebibyte() throws {
    let key = try SoftwareP256Key().publicKey
    let pem = Data(key.pemRepresentation.utf8)
    let largest = pem + Data(repeating: 0x0a, count: (1 << 20) - pem.count)
    #expect(try P256PublicKey(parsing: largest) == key)
    try expectRefusal(.inputTooLarge, saying: "1 MiB") { try P256PublicKey(parsing: largest + [0x0a]) }
  }
}
