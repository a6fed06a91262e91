import EnclaveCrypto
import EnclaveTestSupport
import FoundationEssentials
import Testing

@Suite struct SignatureTests {
  static let order = "ffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551"
  static let halfOrder = "7fffffff800000007fffffffffffffffde737d56d38bcf4279dce5617e3192a8"

  @Test(arguments: HashAlgorithm.all) func openSSLAndWeAgree(hash: HashAlgorithm) throws {
    let exported = try ExportedKey()
    let key = exported.key.publicKey
    let theirs = try P256Signature(
      derRepresentation: exported.shell("openssl dgst -\(hash) -sign private", input: payload))
    #expect(key.isValidSignature(theirs, for: payload, hash: hash))
    #expect(try key.isValidSignature(theirs, forDigest: hash.hash(payload)))
    #expect(!key.isValidSignature(theirs, for: payload + [0], hash: hash))
    #expect(!key.isValidSignature(theirs, for: payload, hash: hash == .sha256 ? .sha512 : .sha256))
    #expect(try !SoftwareP256Key().publicKey.isValidSignature(theirs, for: payload, hash: hash))

    try exported.folder.write("ours", exported.key.signature(forDigest: hash.hash(payload)).derRepresentation)
    #expect(
      try text(exported.shell("openssl dgst -\(hash) -verify pem -signature ours", input: payload)) == "Verified OK\n")
  }

  @Test func openSSLsHighSIsAcceptedAndLowered() throws {
    let exported = try ExportedKey()
    let attempts = (0..<64).lazy.map { _ in
      try? P256Signature(derRepresentation: exported.shell("openssl dgst -sha256 -sign private", input: payload))
    }
    var found: P256Signature?
    for case let signature? in attempts where signature.rawRepresentation.suffix(32).hex > Self.halfOrder {
      found = signature
      break
    }
    let high = try #require(found)
    #expect(exported.key.publicKey.isValidSignature(high, for: payload))
    #expect(high.lowS.rawRepresentation.suffix(32).hex <= Self.halfOrder)
    #expect(high.lowS.lowS == high.lowS)
    try exported.folder.write("low", high.lowS.derRepresentation)
    #expect(
      try text(exported.shell("openssl dgst -sha256 -verify pem -signature low", input: payload)) == "Verified OK\n")
  }

  @Test func lowSTurnsAtHalfTheOrder() throws {
    let half = try P256Signature(r: [1], s: Array(bytes(Self.halfOrder)))
    #expect(half.lowS == half)
    #expect(try P256Signature(r: [1], s: Array(bytes(Self.halfOrder.dropLast() + "9"))).lowS == half)
  }

  @Test func everyFormReadsTheSame() throws {
    let exported = try ExportedKey()
    let clean = try P256Signature(rawRepresentation: exported["signature.raw"])
    #expect(try clean.derRepresentation == exported["signature.der"])
    for form in try variations(ofBinary: exported["signature.der"]) + variations(ofBinary: exported["signature.raw"]) {
      #expect(try P256Signature(parsing: form) == clean)
    }
  }

  @Test func sixtyFourBytesOfDERAreReadBothWays() throws {
    let number = [UInt8](repeating: 0x11, count: 29)
    let both = try bytes("303e021d\(number.hex)021d\(number.hex)")
    let expected = [try P256Signature(r: number, s: number), try P256Signature(rawRepresentation: both)]
    #expect(try P256Signature.readings(of: both) == expected)
    #expect(try P256Signature.readings(of: Data(both.hex.utf8)) == expected)
  }

  @Test(arguments: [[0xff, 0xfe], [0xef, 0xbb, 0xbf], [0x30], [0x0a]] as [[UInt8]])
  func rawBytesThatStartLikeSomethingElseAreUntouched(start: [UInt8]) throws {
    let raw = Data(start + [UInt8](repeating: 0x81, count: 64 - start.count))
    #expect(try P256Signature.readings(of: raw).map(\.rawRepresentation) == [raw])
  }

  @Test func numbersOutOfRangeNeverVerify() throws {
    let key = try SoftwareP256Key()
    let good = try key.signature(forDigest: HashAlgorithm.sha256.hash(payload))
    let (r, s) = (Array(good.rawRepresentation.prefix(32)), Array(good.rawRepresentation.suffix(32)))
    for bad in [[], Array(try bytes(Self.order)), [UInt8](repeating: 0xff, count: 32)] {
      for (r, s) in [(bad, s), (r, bad), (bad, bad)] {
        #expect(try !key.publicKey.isValidSignature(P256Signature(r: r, s: s), for: payload))
        #expect(try errorQueueIsEmpty())
      }
    }
    #expect(!key.publicKey.isValidSignature(good, forDigest: Data()))
  }

  @Test(arguments: [
    "300602010102010100", "308106020101020101", "300702020001020101", "30060201ff020101", "3003020101",
    "30800201010201010000",
  ])
  func looseDERIsRefused(der: String) throws {
    try expectRefusal(saying: "not a well-formed DER") { try P256Signature(derRepresentation: bytes(der)) }
    try expectRefusal(saying: "any known form") { try P256Signature(parsing: bytes(der)) }
  }

  @Test func refusals() throws {
    let wide = try ExportedKey().shell("openssl ecparam -genkey -name P-384 -out k; openssl dgst -sign k pem")
    try expectRefusal(saying: "larger curve") { try P256Signature(parsing: wide) }
    try expectRefusal(saying: "larger curve") { try P256Signature(r: [UInt8](repeating: 1, count: 33), s: [1]) }
    try expectRefusal(saying: "64 bytes, not 63") { try P256Signature(rawRepresentation: Data(count: 63)) }
    try expectRefusal(saying: "signature is empty") { try P256Signature(parsing: Data("\r\n".utf8)) }
    try expectRefusal(.inputTooLarge, saying: "1 MiB") { try P256Signature(parsing: Data(count: (1 << 20) + 1)) }
  }

  @Test(arguments: ["", "00", order, "01" + halfOrder]) func impossibleScalarsAreRefused(scalar: String) throws {
    try expectRefusal(saying: "not a P-256 private key") { try softwareKey(scalar) }
  }

  @Test func theExampleVerifiesUs() throws {
    let exported = try ExportedKey()
    let signature = try exported.key.signature(forDigest: HashAlgorithm.sha256.hash(payload))
    func status(_ signature: Data, _ message: Data, key: String = "pem") throws -> Int32 {
      let path = try exported.folder.write("ours", signature)
      let arguments = ["verify", "--public-key", exported.folder.file(key), "--signature", path]
      return try run(examplePeer + arguments, input: message).status
    }
    #expect(try status(signature.derRepresentation, payload) == 0)
    #expect(try status(signature.rawRepresentation, payload) == 0)
    #expect(try status(signature.derRepresentation, payload + [0]) == 1)
    #expect(try status(Data(), payload) == 1)
    #expect(try status(signature.derRepresentation, payload, key: "private") == 2)
  }
}
