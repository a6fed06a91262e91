import EnclaveCrypto
import EnclaveEnrollment
import EnclaveTestSupport
import EnclaveVerifier
import FoundationEssentials
import Testing

/// The OTPs that Yubico publishes with its own decoders.
@Suite(.needsVectors) struct VectorTests {
  private struct Vector: Decodable {
    let aesKeyHex: String
    let otp: String
    let publicId: String
    let valid: Bool
    let uidHex: String?
    let counter: Int?
    let timestampLow: Int?
    let timestampHigh: Int?
    let sessionUse: Int?
    let random: Int?
    let crc: Int?
  }

  private let vectors: [Vector]

  init() throws {
    let decoder = JSONDecoder()
    decoder.keyDecodingStrategy = .convertFromSnakeCase
    vectors = try decoder.decode([Vector].self, from: Vectors.data("yubico-otp/yubico-otp.json"))
    try #require(vectors.contains { $0.valid } && vectors.contains { !$0.valid })
  }

  @Test func eachDecodesAsStatedInEitherCase() throws {
    for vector in vectors {
      for text in [vector.otp, vector.otp.uppercased()] {
        let otp = try TypedOTP(parsing: SecretBytes(text)).readings[0]
        #expect(otp.publicID == vector.publicId)
        let contents = try otp.decrypted(with: SecretBytes(#require([UInt8](hex: vector.aesKeyHex))))
        #expect((contents != nil) == vector.valid, "\(text)")
        guard let contents else { continue }
        #expect(contents.privateID.withUnsafeBytes { Array($0).hex } == vector.uidHex)
        let timestamp = Int(contents.timestamp)
        let found = [Int(contents.counter), timestamp & 0xffff, timestamp >> 16, Int(contents.sessionUse)]
        #expect(found == [vector.counter, vector.timestampLow, vector.timestampHigh, vector.sessionUse], "\(text)")
        #expect(Int(contents.random) == vector.random && Int(contents.crc) == vector.crc, "\(text)")
      }
    }
  }

  @Test func theCommandAgreesOnThoseWithAPublicID() throws {
    let bench = try Workbench.enrolling()
    for vector in vectors where !vector.publicId.isEmpty {
      let token = try #require(vectors.first { $0.valid && $0.publicId == vector.publicId })
      let row = "1,\(token.publicId),\(try #require(token.uidHex)),\(token.aesKeyHex)"
      try bench.ok("rm -f registry*; echo \(row) | verifier add-token --account alice")
      let script = "echo \(vector.otp) | verifier check-otp"
      if vector.valid { try bench.ok(script) }
      try bench.refuses(script, vector.valid ? "otp-replayed" : "otp-invalid")
    }
  }
}
