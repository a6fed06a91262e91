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

}
