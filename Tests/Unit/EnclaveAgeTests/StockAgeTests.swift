import EnclaveAge
import EnclaveCrypto
import EnclaveTestSupport
import FoundationEssentials
import Testing

@Suite struct StockAgeTests {
  static let sizes = [0, 1, chunk - 1, chunk, chunk + 1, batch - 1, batch, batch + 1, batch + chunk, 9 * batch + 2]

  let scratch: Scratch
  let identity: X25519Identity
  let keyFile: String

  init() throws {
    (scratch, identity) = (try Scratch(), try X25519Identity())
    keyFile = try scratch.write("key", string(identity.fileContents()))
  }

  private func stockDecrypt(_ file: Data) throws -> Data {
    try run(["age", "-d", "-i", keyFile, scratch.write("file.age", file)]).succeeded().output
  }

  /// age takes a password from a terminal alone.
  private func age(_ arguments: [String], typing keys: String) throws {
    let onTerminal = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))"
    try run([python, "-c", onTerminal, "age"] + arguments, input: Data(keys.utf8), directory: scratch.path).succeeded()
  }

  @Test(arguments: [false, true]) func eachReadsWhatTheOtherWrites(armored: Bool) throws {
    for size in Self.sizes {
      let plaintext = sample(size)
      #expect(try stockDecrypt(encrypt(plaintext, to: identity.recipient, armored: armored)) == plaintext, "\(size)")

      let options = ["-r", identity.recipient.text] + (armored ? ["-a"] : [])
      let theirs = try run(["age"] + options + [scratch.write("plain", plaintext)]).succeeded().output
      #expect(try decrypt(theirs, with: identity) == plaintext, "\(size)")
      let file = try AgeReader(reader(theirs))
      #expect(file.isArmored == armored)
      #expect(file.plaintextLength(ofFileOf: theirs.count) == (armored ? nil : size))
    }
  }

  @Test func armorMayEndAnywhereInALine() throws {
    for size in 0..<48 {
      let file = try encrypt(sample(size), to: identity.recipient, armored: true)
      #expect(try stockDecrypt(file) == sample(size))
      #expect(try decrypt(file, with: identity) == sample(size))
    }
  }

  @Test(arguments: 0..<12) func writesOfAnySizeMakeOneStream(seed: UInt64) throws {
    var generator = SeededGenerator(seed: seed)
    let sizes = try (0..<5).map { _ in try #require(Self.sizes.randomElement(using: &generator)) }
    let plaintext = sample(sizes.reduce(0, +))
    let recipients = [try X25519Identity().recipient, identity.recipient]
    let file = try encrypt(to: recipients, armored: seed.isMultiple(of: 4)) { writer in
      var rest = plaintext
      for size in sizes {
        if Bool.random(using: &generator) {
          try rest.prefix(size).withUnsafeBytes(writer.write)
        } else {
          try writer.write(allOf: reader(rest.prefix(size), piece: 50_000))
        }
        rest = rest.dropFirst(size)
      }
    }
    #expect(try stockDecrypt(file) == plaintext, "\(sizes)")
  }

  @Test func stanzasOfAnyLengthSurvive() throws {
    let key = try AgeWriter.newFileKey()
    let stanzas =
      try [0, 1, 47, 48, 49, 96].map { AgeStanza(type: "other", arguments: ["a", "\($0)"], body: Array(sample($0))) }
      + [identity.recipient.wrap(key)]
    var file = Data()
    try AgeWriter(fileKey: key, stanzas: stanzas, armored: false) { file += $0 }.finish()
    #expect(try stockDecrypt(file).isEmpty)
    #expect(try AgeReader(reader(file)).stanzas == stanzas)
  }

  @Test(arguments: [false, true]) func passwordsWorkBothWays(armored: Bool) throws {
    let (password, plaintext) = ("correct hörse", sample(chunk + 1))
    let ours =
      armored ? ScryptPassphrase(SecretBytes(password), workFactor: 10) : ScryptPassphrase(SecretBytes(password))
    let file = try encrypt(plaintext, to: ours, armored: armored)
    #expect(try AgeReader(reader(file)).stanzas.map(\.arguments.last) == [armored ? "10" : "18"])
    try age(["-d", "-o", "plain", scratch.write("ours", file)], typing: "\(password)\n")
    #expect(try scratch.read("plain") == plaintext)

    try age(["-p", "-o", "theirs"] + (armored ? ["-a"] : []) + ["plain"], typing: "\(password)\n\(password)\n")
    #expect(try decrypt(scratch.read("theirs"), with: ours) == plaintext)
  }

  @Test func keysPassBothWays() throws {
    #expect(try run(["age-keygen", "-y", keyFile]).succeeded().text == identity.recipient.text + "\n")
    #expect(try !scratch.text("key").contains(identity.recipient.text))

    let made = try run(["age-keygen"]).succeeded()
    let recipient = try X25519Recipient(parsing: run(["age-keygen", "-y"], input: made.output).succeeded().text)
    #expect(try X25519Identity.all(in: SecretBytes(made.errors + made.text)).map(\.recipient) == [recipient])
  }
}
