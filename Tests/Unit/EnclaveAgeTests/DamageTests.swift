import EnclaveAge
import EnclaveCrypto
import EnclaveTestSupport
import FoundationEssentials
import Testing

@Suite struct DamageTests {
  let identity: X25519Identity

  init() throws { identity = try X25519Identity() }

  private func expectRefusal(of file: Data, _ note: Comment) throws {
    let opening = try Opening(file, with: [identity])
    #expect(opening.stage != .done && opening.released.isEmpty, note)
    #expect([nil, .malformedInput, .verificationFailed, .newerFormat].contains(opening.error?.code), note)
  }

  @Test func everyFlippedBitAndTruncationIsRefused() throws {
    let file = try encrypt(sample(5), to: identity.recipient)
    for index in file.indices {
      try expectRefusal(of: file.prefix(index), "cut at \(index)")
      for bit in 0..<8 {
        var changed = file
        changed[index] ^= 1 << bit
        try expectRefusal(of: changed, "bit \(bit) of byte \(index)")
      }
    }
  }

  @Test(arguments: [false, true]) func mutationsAreRefusedOrHarmless(armored: Bool) throws {
    var generator = SeededGenerator(seed: 4)
    let plaintext = sample(100)
    let file = Array(try encrypt(plaintext, to: identity.recipient, armored: armored))
    let insertions = ["\n", "\r", " ", "=", "-> ", "--- ", "A", "\0", "é"].map { Array($0.utf8) }
    for round in 0..<1500 {
      var changed = file
      for _ in 0..<Int.random(in: 1...3, using: &generator) {
        let start = Int.random(in: 0...changed.count, using: &generator)
        let span = start..<min(start + Int.random(in: 0...2, using: &generator) * (round % 40), changed.count)
        let choices: [[UInt8]] = insertions + [[], Array(changed[span] + changed[span]), generator.bytes(count: 1)]
        changed.replaceSubrange(span, with: try #require(choices.randomElement(using: &generator)))
      }
      let visible = { (bytes: [UInt8]) in bytes.filter { $0 != 0x20 && !(0x09...0x0d).contains($0) } }
      if try Opening(Data(changed), with: [identity]).stage == .done {
        #expect(armored ? visible(changed) == visible(file) : changed == file, "round \(round)")
        #expect(try decrypt(Data(changed), with: identity) == plaintext)
      } else {
        try expectRefusal(of: Data(changed), "round \(round)")
      }
    }
  }

  @Test func onlyChunksBeforeTheDamageAreReleased() throws {
    let plaintext = sample(32 * chunk)
    let file = try encrypt(plaintext, to: identity.recipient)
    let start = file.count - 32 * (chunk + 16)
    let all = Array(0..<32)
    let cases: [(order: [Int], released: Int, words: String)] = [
      ([1, 0] + all[2...], 0, "chunk 1 is not authentic"), (all.filter { $0 != 15 }, 15, "chunk 16 is not"),
      (Array(0...15) + Array(15...31), 16, "chunk 17 is not"), (Array(all[..<16]), 16, "last chunk is missing"),
      (Array(all[..<31]), 31, "last chunk is missing"), (all + [31], 32, "extra data"),
    ]
    for (order, released, words) in cases {
      let changed = order.reduce(into: file.prefix(start)) {
        $0.append(file.dropFirst(start + $1 * (chunk + 16)).prefix(chunk + 16))
      }
      let opening = try Opening(changed, with: [identity])
      #expect(opening.released == plaintext.prefix(released * chunk))
      #expect(opening.error?.code == .verificationFailed && opening.error?.message.contains(words) == true, "\(order)")
    }
  }

  @Test func armorSurvivesBeingHandledAsText() throws {
    let plaintext = sample(200)
    let text = string(try encrypt(plaintext, to: identity.recipient, armored: true)).replacing("\n", with: "\r\n")
    for file in [
      Data("\u{feff}\(text)".utf8), Data("\u{feff} \n\(text) ".utf8), utf16(text), utf16(text, bigEndian: true),
    ] {
      for piece in [1, .max] { #expect(try decrypt(file, with: identity, piece: piece) == plaintext) }
    }
  }

  @Test func whatWentWrongIsNamed() throws {
    let file = try encrypt(sample(200), to: identity.recipient)
    let armor = try encrypt(sample(200), to: identity.recipient, armored: true)
    let cases: [(Data, String)] = [
      (Data(file.flatMap { $0 == 0x0a ? [0x0d, 0x0a] : [$0] }), "converted to CRLF"),
      (utf16(string(file)), "converted to UTF-16"), (Data("\u{feff}".utf8) + file, "put in front"),
      (Data(), "The file is empty."), (sample(5000), "It is not an age file."), (file.prefix(10), "cut short"),
      (armor.dropLast(10), "cut short"), (armor.dropLast(100), "cut short"), (armor + armor, "text after the END line"),
      (utf16(string(armor)).dropLast(), "middle of a UTF-16 character"),
      (Data("-----BEGIN PUBLIC KEY-----\n".utf8), "Its first line is not"),
    ]
    for (input, words) in cases { expectError(.malformedInput, words) { try decrypt(input, with: identity) } }
    expectError(.newerFormat, "version v2 of the age format") {
      try AgeReader(reader(Data("age-encryption.org/v2\n".utf8)))
    }
  }
}
