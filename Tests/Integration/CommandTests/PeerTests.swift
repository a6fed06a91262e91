import EnclaveCrypto
import EnclaveTestSupport
import EnclaveTesting
import FoundationEssentials
import Testing

/// The command against other people's implementations.
struct PeerTests {
  @Test(.needsVectors) func applesCiphertextsDecrypt() throws {
    struct Vector: Decodable { let algorithm, privateScalarHex, publicX963Hex, ciphertextHex, plaintextHex: String }
    let decoder = JSONDecoder()
    decoder.keyDecodingStrategy = .convertFromSnakeCase
    let vectors = try decoder.decode([Vector].self, from: Vectors.data("apple-ecies/vectors.json"))
    #expect(vectors.count >= 7)
    let bench = try Workbench()
    for (index, vector) in vectors.enumerated() {
      try bench.tpm.importKey(name: "k\(index)", scalar: try #require([UInt8](hex: vector.privateScalarHex)))
      #expect(try bench.ok("enclave key public k\(index) --format x963 --encoding hex") == vector.publicX963Hex + "\n")
      for flags in ["", "--algorithm \(vector.algorithm)"] {
        let result = try bench.sh("echo \(vector.ciphertextHex) | enclave decrypt -k k\(index) \(flags)")
        #expect(result.status == 0 && result.output.hex == vector.plaintextHex, "\(result.errors)")
      }
    }
  }

  @Test func nineConstructionsGoBothWaysWithPyca() throws {
    let bench = try Workbench(keys: "k")
    let count = try bench.python(
      """
      import random, enclave_peer
      from cryptography.hazmat.primitives.ciphers.aead import AESGCM
      from cryptography.hazmat.primitives.kdf.x963kdf import X963KDF
      ours = enclave_peer.load_public_key(Path("k.pub").read_bytes())
      theirs = ec.generate_private_key(ec.SECP256R1())
      Path("theirs.pub").write_bytes(theirs.public_key().public_bytes(
          serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo))
      count = 0
      for name, algorithm in enclave_peer.ALGORITHMS.items():
          for size in (0, 1, 16, 1_000_000) if "Cofactor" in name else ():
              plain = random.Random(size).randbytes(size)
              assert enclave("decrypt", "-k", "k", input=enclave_peer.encrypt(ours, plain, algorithm)) == plain, name
              box = enclave("encrypt", "--public-key", "theirs.pub", "--algorithm", name, input=plain)
              point = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), box[:65])
              keys = X963KDF(algorithm.hash, 32, box[:65]).derive(theirs.exchange(ec.ECDH(), point))
              iv = keys[16:] if algorithm.derives_iv else bytes(16)
              assert AESGCM(keys[:16]).decrypt(iv, box[65:], None) == plain, name
              count += 1
      print(count)
      """)
    #expect(count == "36\n")
  }

  @Test func thePeerProgramWorksAsItsHelpSays() throws {
    let bench = try Workbench(keys: "k")
    #expect(try bench.ok("\(Workbench.peer) encrypt --public-key k.pub < message | enclave decrypt -k k") == "hello\n")
    try bench.ok(
      """
      enclave sign -k k message --format raw > sig
      \(Workbench.peer) verify --public-key k.pub --signature sig < message
      """
    )
    #expect(try bench.folder.read("sig").count == 64)
  }

  @Test func agreementMatchesPyca() throws {
    try Workbench(keys: "k").python(
      """
      from cryptography.hazmat.primitives.kdf.hkdf import HKDF
      from cryptography.hazmat.primitives.kdf.x963kdf import X963KDF
      theirs = ec.generate_private_key(ec.SECP256R1())
      point = theirs.public_key().public_bytes(serialization.Encoding.X962, serialization.PublicFormat.CompressedPoint)
      z = theirs.exchange(ec.ECDH(), serialization.load_pem_public_key(Path("k.pub").read_bytes()))
      for flags, expected in {
          "--raw": z,
          "--raw --encoding hex": z.hex().encode() + b"\\n",
          "--kdf x963 --length 70 --info 0102 --hash sha384": X963KDF(hashes.SHA384(), 70, b"\\1\\2").derive(z),
          "--kdf hkdf --length 42 --info 01 --salt 00ff": HKDF(hashes.SHA256(), 42, b"\\0\\xff", b"\\1").derive(z),
          "--kdf hkdf --length 8160": HKDF(hashes.SHA256(), 8160, None, None).derive(z),
      }.items():
          assert enclave("agree", "-k", "k", "--public-key", "-", *flags.split(), input=point) == expected, flags
      """)
  }

  @Test func opensslVerifiesOursAndWeVerifyItsWithEveryHash() throws {
    let bench = try Workbench(keys: "k")
    try bench.ok(
      """
      openssl ecparam -name prime256v1 -genkey -noout -out theirs.key
      openssl pkey -in theirs.key -pubout -out theirs.pub
      for hash in sha1 sha224 sha256 sha384 sha512; do
        digest=$(${hash}sum < message | cut -d' ' -f1)
        enclave sign -k k --hash $hash message > sig;  openssl dgst -$hash -verify k.pub -signature sig message
        enclave sign -k k --digest $digest > sig;      openssl dgst -$hash -verify k.pub -signature sig message
        openssl dgst -$hash -sign theirs.key -out sig message
        enclave verify --public-key theirs.pub --signature sig --hash $hash message
        enclave verify --public-key theirs.pub --signature sig --digest $digest
      done
      """)
    try bench.refuses("enclave verify --public-key theirs.pub --signature sig message", 1, "does not match")
    try bench.refuses("enclave verify -k k --signature sig --hash sha512 message", 1, "does not match")
  }

  @Test func weWriteLowSAndAcceptHighS() throws {
    try Workbench(keys: "k").python(
      """
      order = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
      for line in enclave("sign", "-k", "k", "--lines", input=b"hello\\n" * 40).split():
          r, s = utils.decode_dss_signature(base64.b64decode(line))
          assert s <= order // 2
      Path("high").write_bytes(utils.encode_dss_signature(r, order - s))
      subprocess.run("openssl dgst -sha256 -verify k.pub -signature high".split(), input=b"hello", check=True)
      enclave("verify", "-k", "k", "--signature", "high", input=b"hello")
      """)
  }

  static let provider = "-provider tpm2 -provider default -propquery '?provider=tpm2'"

  @Test func tpm2OpenSSLSignsWithOurKeyFile() throws {
    let bench = try Workbench(keys: "k")
    try bench.ok(
      """
      openssl pkeyutl \(Self.provider) -sign -inkey \(bench.keyFile("k")) -rawin -digest sha256 -in message -out sig
      enclave verify -k k --signature sig message
      """)
  }

  @Test(arguments: [false, true]) func weSignWithTPM2OpenSSLsKeyFile(hasPassword: Bool) throws {
    let bench = try Workbench()
    let option = hasPassword ? "-pkeyopt user-auth:sesame" : ""
    let password = hasPassword ? "--password-file <(printf 'sesame\\r\\n')" : ""
    try bench.ok(
      """
      openssl genpkey \(Self.provider) -algorithm EC -pkeyopt group:P-256 \(option) -out theirs.pem
      openssl pkey \(Self.provider) -in theirs.pem -passin pass:sesame -pubout -out theirs.pub
      enclave key adopt theirs theirs.pem
      enclave sign -k theirs message \(password) > sig
      openssl dgst -sha256 -verify theirs.pub -signature sig message
      """)
    try bench.refuses("enclave key adopt theirs theirs.pem", 4, "theirs")
    try bench.refuses("enclave key adopt other theirs.pub", 10, "TSS2")
    guard hasPassword else { return }
    #expect(try bench.ok("enclave key list").contains(" password "))
    try bench.refuses("enclave sign -k theirs message", 6, "password")
    try bench.refuses("echo wrong | enclave sign -k theirs message --password-file -", 5, "password")
    #expect(try bench.tpm.leftovers() == [])
  }
}
