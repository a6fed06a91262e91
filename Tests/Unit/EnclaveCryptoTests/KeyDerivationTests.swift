import EnclaveCrypto
import EnclaveTestSupport
import FoundationEssentials
import Testing

@Suite struct KeyDerivationTests {
  let secret = P256SharedSecret(SecretBytes(Array(0..<32 as Range<UInt8>)))

  @Test(arguments: HashAlgorithm.all) func derivationMatchesPyca(hash: HashAlgorithm) throws {
    var generator = SeededGenerator(seed: 2)
    let cases = [(0, 0, 1), (0, 9, 32), (13, 0, 65), (200, 1024, 255 * hash.digestLength)].map {
      (salt: generator.bytes(count: $0), info: generator.bytes(count: $1), length: $2)
    }
    let ours = try cases.map { salt, info, length in
      [
        try secret.hkdfDerivedSymmetricKey(using: hash, salt: salt, sharedInfo: info, outputByteCount: length),
        try secret.x963DerivedSymmetricKey(using: hash, sharedInfo: info, outputByteCount: length),
        try KeyDerivation.hmac(hash, key: SecretBytes(salt), message: info),
      ].map(\.revealed).joined(separator: " ") + "\n"
    }
    let arguments = ["derive", hash.description, secret.revealed] + cases.map { "\($0.hex),\($1.hex),\($2)" }
    #expect(try text(output(of: oracle + arguments)) == ours.joined())
  }

  @Test(arguments: HashAlgorithm.all) func hashesMatchCoreutils(hash: HashAlgorithm) throws {
    var generator = SeededGenerator(seed: 3)
    let hasher = try MessageHasher(hash)
    for message in [[], generator.bytes(count: 1000)] {
      let expected = text(try output(of: ["\(hash)sum"], input: Data(message)))
      #expect(try hash.hash(message).hex + "  -\n" == expected)
      for start in stride(from: 0, to: message.count, by: 77) { try hasher.update(message[start...].prefix(77)) }
      #expect(try hasher.finish().hex + "  -\n" == expected)
    }
  }

  @Test func hashNames() {
    #expect(["sha256", "SHA-256", "Sha256"].allSatisfy { HashAlgorithm(name: $0) == .sha256 })
    #expect(["", "md5", "sha3-256", "sha"].allSatisfy { HashAlgorithm(name: $0) == nil })
  }

  @Test(arguments: [Int.min, -1, 0, (1 << 20) + 1, Int.max]) func impossibleLengthsAreRefused(length: Int) throws {
    try expectRefusal(.invalidArgument, saying: "from 1 to 1048576 bytes") {
      try secret.x963DerivedSymmetricKey(using: .sha256, sharedInfo: Data(), outputByteCount: length)
    }
    try expectRefusal(.invalidArgument, saying: "from 1 to 8160 bytes") {
      try secret.hkdfDerivedSymmetricKey(using: .sha256, salt: Data(), sharedInfo: Data(), outputByteCount: length)
    }
  }

  @Test func overlongInfoIsRefused() throws {
    try expectRefusal(.invalidArgument, saying: "at most 1024 bytes of shared info") {
      try secret.hkdfDerivedSymmetricKey(
        using: .sha256, salt: Data(), sharedInfo: Data(count: 1025), outputByteCount: 1)
    }
  }

  @Test func secretsDoNotPrint() throws {
    var printed = "\(secret) \(String(reflecting: secret))"
    dump(secret, to: &printed)
    #expect(printed.contains("<secret>"))
    #expect(!printed.contains("31") && !printed.contains("1f"))
  }

  @Test func randomBytesDiffer() throws {
    #expect(try randomBytes(count: 16) != randomBytes(count: 16))
    #expect(try randomBytes(count: 0) == [])
    try expectRefusal(.invalidArgument, saying: "negative") { try randomBytes(count: -1) }
  }
}
