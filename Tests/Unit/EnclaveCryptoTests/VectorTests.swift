import EnclaveCrypto
import EnclaveTestSupport
import FoundationEssentials
import Testing

@Suite(.needsVectors) struct VectorTests {
  struct KDFFile: Decodable { let vectors: [[String: String]] }

  struct Ciphertext: Decodable {
    let algorithm, privateScalarHex, publicX963Hex, ciphertextHex, plaintextHex: String
  }

  struct JOSE: Decodable {
    struct Entry: Decodable {
      let jwk: [String: String]
      let jws, thumbprint: String?
    }
    let es256: Entry
    let thumbprints: [Entry]
  }

  @Test func x963MatchesNIST() throws {
    var count = 0
    for hash in [HashAlgorithm.sha1, .sha256, .sha384, .sha512] {
      for vector in try JSONDecoder().decode(KDFFile.self, from: Vectors.data("x963-kdf/x963-kdf-\(hash).json")).vectors
      {
        let field = { (name: String) in try bytes(#require(vector[name])) }
        let derived = try P256SharedSecret(SecretBytes(field("z_hex"))).x963DerivedSymmetricKey(
          using: hash, sharedInfo: field("shared_info_hex"), outputByteCount: field("key_data_hex").count)
        #expect(derived.revealed == vector["key_data_hex"])
        count += 1
      }
    }
    #expect(count == 80)
  }

  @Test func applesCiphertextsDecrypt() throws {
    let decoder = JSONDecoder()
    decoder.keyDecodingStrategy = .convertFromSnakeCase
    let vectors = try decoder.decode([Ciphertext].self, from: Vectors.data("apple-ecies/vectors.json"))
    #expect(vectors.count == 7)
    for vector in vectors {
      let key = try softwareKey(vector.privateScalarHex)
      #expect(key.publicKey.x963Representation.hex == vector.publicX963Hex)
      let named = try #require(ECIESAlgorithm(name: vector.algorithm))
      for algorithm in [named, nil] {
        #expect(try key.decrypt(bytes(vector.ciphertextHex), algorithm).hex == vector.plaintextHex)
      }
    }
  }

  @Test func thumbprintsMatchTheRFCs() throws {
    let entries = try JSONDecoder().decode(JOSE.self, from: Vectors.data("jose/jose.json")).thumbprints
    let (rsa, ec) = (try #require(entries.first), try #require(entries.last))
    #expect(try P256PublicKey(parsing: JSONEncoder().encode(ec.jwk)).thumbprint == ec.thumbprint)
    try expectRefusal(saying: "is for RSA") { try P256PublicKey(parsing: JSONEncoder().encode(rsa.jwk)) }
  }

  @Test func theJWSOfRFC7515Verifies() throws {
    let entry = try JSONDecoder().decode(JOSE.self, from: Vectors.data("jose/jose.json")).es256
    let parts = try #require(entry.jws).split(separator: ".")
    let key = try P256PublicKey(parsing: JSONEncoder().encode(entry.jwk.filter { $0.key != "d" }))
    let signature = try P256Signature(parsing: Data(parts[2].utf8))
    #expect(key.isValidSignature(signature, for: Data("\(parts[0]).\(parts[1])".utf8)))
    try expectRefusal(saying: "holds a private key") { try P256PublicKey(parsing: JSONEncoder().encode(entry.jwk)) }
  }
}
