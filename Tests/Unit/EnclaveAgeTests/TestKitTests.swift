import EnclaveAge
import EnclaveCrypto
import EnclaveTestSupport
import FoundationEssentials
import Testing

/// A file of C2SP's conformance suite.
private struct KitFile {
  let name: String
  let fields: [String: [String]]
  private let rest: Data

  init(_ name: String) throws {
    let data = try Vectors.data("age-testkit/testdata/\(name)")
    let gap = try #require(data.firstRange(of: [0x0a, 0x0a]))
    let pairs = string(data[..<gap.lowerBound]).split(separator: "\n").map { $0.split(separator: ": ", maxSplits: 1) }
    self.name = name
    fields = Dictionary(pairs.map { (String($0[0]), [String($0[1])]) }, uniquingKeysWith: +)
    rest = Data(data[gap.upperBound...])
  }

  var isInScope: Bool { !fields["identity", default: []].contains { $0.hasPrefix("AGE-SECRET-KEY-PQ-") } }

  func contents() throws -> Data {
    guard fields["compressed"] == ["zlib"] else { return rest }
    let inflate = "import sys, zlib; sys.stdout.buffer.write(zlib.decompress(sys.stdin.buffer.read()))"
    return try run([python, "-c", inflate], input: rest).succeeded().output
  }

  func identities() throws -> [any AgeIdentity] {
    try fields["identity", default: []].flatMap { try X25519Identity.all(in: SecretBytes($0)) }
      + fields["passphrase", default: []].map { ScryptPassphrase(SecretBytes($0)) }
  }

  func check(_ opening: Opening) throws {
    let note: Comment = "\(name): \(String(describing: opening.error))"
    let code = opening.error?.code
    switch try #require(fields["expect"]?.first) {
    case "success": #expect(opening.stage == .done, note)
    case "no match": #expect(opening.stage == .match, note)
    case "HMAC failure": #expect(opening.stage == .mac && code == .verificationFailed, note)
    case "payload failure": #expect(opening.stage == .payload && code == .verificationFailed, note)
    case "header failure":
      let special: [String: EnclaveError.Code] = [
        "version_unsupported": .newerFormat, "scrypt_work_factor_23": .inputTooLarge,
      ]
      #expect(opening.stage == .header && code == special[name, default: .malformedInput], note)
    case "armor failure":
      // Text before the armor leaves no reason to think that it is armor.
      let words = ["Its ASCII armor is damaged", "Its first line is not", "It is not an age file"]
      #expect(code == .malformedInput && words.contains { opening.error?.message.hasPrefix($0) == true }, note)
    case let other: Issue.record("\(name) expects \(other).")
    }
    if let digest = fields["payload"]?.first {
      #expect(try HashAlgorithm.sha256.hash(opening.released).hex == digest, note)
    } else {
      #expect(opening.released.isEmpty, note)
    }
  }
}

@Suite(.needsVectors) struct TestKitTests {
  @Test func everyFileInScopeGivesItsOutcomeHoweverItArrives() throws {
    let names = try FileManager.default.contentsOfDirectory(atPath: Vectors.path("age-testkit/testdata"))
    let files = try names.map(KitFile.init).filter(\.isInScope)
    #expect(names.count == 143)
    #expect(files.count == 124)
    for file in files {
      let (contents, identities) = (try file.contents(), try file.identities())
      let pieces = contents.count < 4096 ? [1, 3, 65] : contents.count < batch ? [13] : [4099]
      for piece in pieces + [.max] { try file.check(Opening(contents, with: identities, piece: piece)) }
    }
  }
}
