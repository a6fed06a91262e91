import CEnclaveCrypto
import EnclaveCrypto
import EnclaveTestSupport
import FoundationEssentials
import Testing

extension SoftwareP256Key {
  func decrypt(_ input: Data, _ algorithm: ECIESAlgorithm? = nil) throws -> Data {
    let message = try ECIESMessage(parsing: input)
    return try message.open(with: sharedSecret(with: message.ephemeralKey), algorithm: algorithm)
  }
}

@Suite struct ECIESTests {
  let key: SoftwareP256Key
  let folder: Scratch

  init() throws {
    (key, folder) = (try SoftwareP256Key(), try Scratch())
    try folder.write("key.pem", key.publicKey.pemRepresentation)
  }

  static let plaintexts = [0, 1, 16, 1_000_000].map { count in
    var generator = SeededGenerator(seed: 1)
    return Data(generator.bytes(count: count))
  }

  func pycaEncrypt(_ plaintext: Data, _ algorithm: ECIESAlgorithm? = nil) throws -> Data {
    let choice = algorithm.map { ["--algorithm", $0.description] } ?? []
    return try output(of: examplePeer + ["encrypt", "--public-key", folder.file("key.pem")] + choice, input: plaintext)
  }

  @Test(arguments: ECIESAlgorithm.constructions) func weDecryptPyca(algorithm: ECIESAlgorithm) throws {
    for plaintext in Self.plaintexts {
      let ciphertext = try pycaEncrypt(plaintext, algorithm)
      #expect(try key.decrypt(ciphertext, algorithm) == plaintext)
      #expect(try key.decrypt(ciphertext) == plaintext)
    }
  }

  @Test(arguments: ECIESAlgorithm.all) func pycaDecryptsUs(algorithm: ECIESAlgorithm) throws {
    let paths = try Self.plaintexts.map {
      try folder.write("\($0.count)", key.publicKey.encrypt($0, algorithm: algorithm))
    }
    try output(of: oracle + ["decrypt", key.scalar.revealed, algorithm.description] + paths)
    for plaintext in Self.plaintexts { #expect(try folder.read("\(plaintext.count)") == plaintext) }
  }

  @Test func theExampleHasTheSameNamesAndDefault() throws {
    let refusal = try run(examplePeer + ["encrypt", "--public-key", "key.pem", "--algorithm", "none"])
    let offered = refusal.errors.split { !$0.isLetter && !$0.isNumber }.filter { $0.hasPrefix("ecies") }
    #expect(offered.map(String.init).sorted() == ECIESAlgorithm.all.map(\.description).sorted())
    #expect(try key.decrypt(pycaEncrypt(payload), .default) == payload)
  }

  @Test func names() {
    #expect(Set(ECIESAlgorithm.all).count == 18)
    #expect(Set(ECIESAlgorithm.constructions).count == 9)
    #expect(ECIESAlgorithm.default.description == "eciesEncryptionCofactorVariableIVX963SHA256AESGCM")
    #expect(
      ECIESAlgorithm(name: "kSecKeyAlgorithmECIESEncryptionStandardX963SHA1AESGCM")
        == .eciesEncryptionStandardX963SHA1AESGCM)
    #expect(ECIESAlgorithm(name: "eciesEncryptionCofactorVariableIVX963SHA1AESGCM") == nil)
    #expect(ECIESAlgorithm(name: "") == nil)
    for algorithm in ECIESAlgorithm.all {
      #expect(ECIESAlgorithm(name: algorithm.description.uppercased()) == algorithm)
    }
  }

  @Test(arguments: [0, 1, 2]) func everyEncodingReadsTheSame(length: Int) throws {
    let plaintext = payload.prefix(length)
    for form in try variations(ofBinary: pycaEncrypt(plaintext)) { #expect(try key.decrypt(form) == plaintext) }
  }

  @Test func slicesReadLikeWholeData() throws {
    let ciphertext = try key.publicKey.encrypt((Data([1, 2]) + payload).dropFirst(2))
    #expect(try key.decrypt((Data([1, 2, 3]) + ciphertext).dropFirst(3)) == payload)
    #expect(try key.decrypt(Data("xyz\(ciphertext.hex)".utf8).dropFirst(3)) == payload)
    #expect(try key.decrypt(key.publicKey.encrypt(repeatElement(7 as UInt8, count: 3))) == Data([7, 7, 7]))
  }

  @Test func everyMessageHasAFreshEphemeralKey() throws {
    #expect(try key.publicKey.encrypt(payload).prefix(65) != key.publicKey.encrypt(payload).prefix(65))
  }

  @Test func everyChangeAndTruncationIsRefused() throws {
    let ciphertext = try key.publicKey.encrypt(payload)
    for index in ciphertext.indices {
      var changed = ciphertext
      changed[index] ^= 1
      switch index {
      case 0: try expectRefusal(saying: "not an ECIES ciphertext") { try key.decrypt(changed) }
      case ..<65: try expectRefusal(saying: "ephemeral key is not a point") { try key.decrypt(changed) }
      default: try expectRefusal(.verificationFailed, saying: "did not decrypt") { try key.decrypt(changed) }
      }
      try expectRefusal(index < 81 ? .malformedInput : .verificationFailed, saying: index == 0 ? "empty" : "cut short")
      {
        try key.decrypt(ciphertext.prefix(index))
      }
    }
  }

  @Test func anotherKeyOrAlgorithmIsRefused() throws {
    let ciphertext = try key.publicKey.encrypt(payload)
    try expectRefusal(.verificationFailed, saying: "another key") { try SoftwareP256Key().decrypt(ciphertext) }
    for other in ECIESAlgorithm.constructions where other != .default {
      try expectRefusal(.verificationFailed, saying: other.description) { try key.decrypt(ciphertext, other) }
    }
  }

  @Test func forgedPlaintextIsWiped() throws {
    var plaintext = [UInt8](repeating: 0xff, count: 16)
    let outcome = [UInt8](repeating: 1, count: 32).withUnsafeBytes { buffer in
      let both = EnclaveBytes(start: buffer.baseAddress, count: buffer.count)
      return enclave_gcm_open(both, both, &plaintext)
    }
    #expect(outcome == .forged)
    #expect(plaintext.allSatisfy { $0 == 0 })
  }

  @Test func theLimitIsExact() throws {
    let limit = ECIESMessage.maximumPlaintextLength
    var largest = try key.publicKey.encrypt(Data(count: limit))
    #expect(try key.decrypt(largest).count == 256 << 20)
    largest.append(0)
    try expectRefusal(.inputTooLarge, saying: "wallet") { try key.decrypt(largest) }
    try expectRefusal(.inputTooLarge, saying: "256 MiB") { try key.publicKey.encrypt(Data(count: limit + 1)) }
    try expectRefusal(.inputTooLarge, saying: "256 MiB") {
      try key.decrypt(Data(count: ECIESMessage.maximumEncodedLength + 1))
    }
  }
}
