import EnclaveAge
import EnclaveAgePlugin
import EnclaveCoding
import EnclaveTestSupport
import EnclaveTesting
import FoundationEssentials
import TPMEnclave
import Testing

/// The plugin's side of the protocol, with the test in age's place.
struct AgeProtocolTests {
  static let fileKey = StrictBase64.encode(Array(1...16))

  let bench: Workbench
  let identity: String

  init() throws {
    bench = try Workbench(keys: "k")
    identity = try Self.identity(of: bench.tpm.enclave.keys.load("k"))
  }

  private static func identity(of key: EnclaveKey) throws -> String {
    String(try #require(key.ageIdentity().split(separator: "\n").last))
  }

  /// Sends the commands, and says "ok" to whatever comes back. Each reply is its first line and its body.
  private func talk(_ machine: String, _ commands: String) throws -> [(line: String, body: [UInt8])] {
    try bench.folder.write("in", commands + "-> done\n\n" + String(repeating: "-> ok\n\n", count: 9))
    let replies = try bench.ok("age-plugin-enclave --age-plugin=\(machine)-v1 < in").split(separator: "-> ")
    #expect(replies.last == "done\n\n")
    return try replies.dropLast().map {
      let lines = $0.split(separator: "\n")
      return (String(lines[0]), try #require(StrictBase64.decode(Array(lines.dropFirst().joined().utf8))))
    }
  }

  /// A sound stanza for our key, as its words and its body.
  private func wrapped() throws -> (words: [String], body: String) {
    let recipient = try bench.tpm.enclave.keys.load("k").publicKey.ageRecipient
    let replies = try talk("recipient", "-> add-recipient \(recipient)\n\n-> wrap-file-key\n\(Self.fileKey)\n")
    let reply = try #require(replies.first)
    return (reply.line.split(separator: " ").dropFirst(2).map(String.init), StrictBase64.encode(reply.body))
  }

  private func stanza(_ file: Int, _ words: [String], _ body: String) -> String {
    "-> recipient-stanza \(file) \(words.joined(separator: " "))\n\(body)\n"
  }

  @Test(.needsVectors) func thePublishedStanzasOpenThroughTheTPM() throws {
    let vectors = try JSONDecoder().decode([[String: String]].self, from: Vectors.data("p256tag/p256tag.json"))
    try #require(!vectors.isEmpty)
    for vector in vectors {
      let key = try bench.tpm.importKey(scalar: #require([UInt8](hex: vector["private_scalar_hex"] ?? "")))
      #expect(key.publicKey.ageRecipient == vector["recipient"])
      let stanza = try #require(vector["stanza"]).replacing("-> ", with: "-> recipient-stanza 0 ")
      let replies = try talk("identity", "-> add-identity \(Self.identity(of: key))\n\n" + stanza)
      #expect(replies.map(\.line) == ["file-key 0"] && replies.first?.body.hex == vector["file_key_hex"])
    }
  }

  @Test func aMalformedStanzaSpoilsItsOwnFileAlone() throws {
    let (words, body) = try wrapped()
    let malformed = [
      stanza(0, words + ["more"], body), stanza(0, Array(words.dropLast()), body), stanza(0, words, "AAAA"),
      stanza(0, [words[0], words[1] + "==", words[2]], body), stanza(0, [words[0], words[1], "AAAA"], body),
    ]
    for bad in malformed {
      let replies = try talk(
        "identity",
        "-> grease 1\nAAAA\n-> add-identity \(identity)\n\n" + stanza(0, words, body) + bad
          + stanza(1, ["unknown"], "") + stanza(1, words, body) + stanza(1, words, body))
      try #require(replies.map(\.line) == ["error stanza 0 1", "file-key 1"])
      #expect(String(decoding: replies[0].body, as: UTF8.self).contains("must have a tag of 4 bytes"))
      #expect(replies[1].body == Array(1...16))
    }
  }

  @Test func aChangedBodyIsAnError() throws {
    let changed = stanza(0, try wrapped().words, StrictBase64.encode(Array(1...32)))
    let replies = try talk("identity", "-> add-identity \(identity)\n\n" + changed)
    try #require(replies.map(\.line) == ["error stanza 0 0"])
    #expect(String(decoding: replies[0].body, as: UTF8.self).contains("does not decrypt"))
  }

  @Test func aBadIdentityStopsEverything() throws {
    let (words, body) = try wrapped()
    let newer = Bech32(name: "age-plugin-enclave-").text(for: try RecordFormat(version: 2).encode(Fields()))
    for (bad, reason) in [(String(identity.dropLast()), "is damaged"), (newer, "format version 2")] {
      let commands = "-> add-identity \(identity)\n\n-> add-identity \(bad)\n\n-> wrap-file-key\n\(Self.fileKey)\n"
      for machine in ["identity", "recipient"] {
        let replies = try talk(machine, commands + stanza(0, words, body))
        try #require(replies.map(\.line) == ["error identity 1"])
        #expect(String(decoding: replies[0].body, as: UTF8.self).contains(reason))
      }
    }
    #expect(try talk("recipient", "-> add-recipient age1enclave1x\n\n").map(\.line) == ["error recipient 0"])
  }

  @Test func badInputIsRefused() throws {
    for (source, reason) in [
      ("echo hello", "not a command"), ("true", "ends early"), ("printf -- '-> a\\nA=\\n'", "strict base64"),
      ("cat /dev/zero", "2 MiB"), ("yes -- $'-> a\\n'", "2,000 commands"),
    ] {
      try bench.refuses("age-plugin-enclave --age-plugin=identity-v1 < <(\(source)) > out", 10, reason)
    }
    try bench.refuses("age-plugin-enclave --age-plugin=identity-v2", 2, "identity-v1")
    try bench.refuses("age-plugin-enclave", 2, "for age to start")
  }

  @Test func aKeyThatOnlySignsHasNoRecipientOrIdentity() throws {
    try bench.ok("enclave key create signer --usage sign")
    try bench.refuses("enclave key public signer --format age", 2, "agree or decrypt")
    try bench.refuses("enclave age identity -k signer", 2, "agree or decrypt")
  }
}
