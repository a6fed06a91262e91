import EnclaveAge
import EnclaveCrypto
import EnclaveTestSupport
import FoundationEssentials
import Testing

// The example pair of the age specification.
private let secret = "AGE-SECRET-KEY-1GFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPQ4EGAEX"
private let recipient = "age1zvkyg2lqzraa2lnjvqej32nkuu0ues2s82hzrye869xeexvn73equnujwj"

private func recipients(in file: String) throws -> [String] {
  try X25519Identity.all(in: SecretBytes(file)).map(\.recipient.text)
}

private func editing(_ text: String, _ edit: (inout [Character]) -> Void) -> String {
  var characters = Array(text)
  edit(&characters)
  return String(characters)
}

@Suite struct KeyTextTests {
  @Test func ordinaryVariationsReadAlike() throws {
    let files = [
      secret, "# created: now\n# public key: \(recipient)\n\(secret)\n", "\u{feff}# é\r\n\r\n\(secret)\r\n\r\n",
      "\u{feff}\(secret)", "\n \t\n  # note\n \t\(secret)  \n", secret.lowercased(),
      secret.prefix(30).lowercased() + secret.dropFirst(30),
    ]
    for file in files { #expect(try recipients(in: file) == [recipient]) }
    for bigEndian in [false, true] {
      let file = SecretBytes(utf16("# é\r\n\(secret)\r\n", bigEndian: bigEndian))
      #expect(try X25519Identity.all(in: file).map(\.recipient.text) == [recipient])
    }
    let other = try X25519Identity()
    #expect(try recipients(in: string(other.fileContents()) + secret) == [other.recipient.text, recipient])
    for text in [recipient, " \(recipient)\r\n", "\u{feff}" + recipient.uppercased()] {
      #expect(try X25519Recipient(parsing: text).text == recipient)
    }
  }

  @Test func aTypoIsFoundAtEveryPosition() throws {
    func expectTypo(_ line: String, _ words: String) {
      let error = #expect(throws: EnclaveError.self) { try recipients(in: "# key\n\n\(line)\n") }
      #expect(error?.code == .malformedInput)
      #expect(
        error?.message.hasPrefix("Line 3 of the key file has a typo: \(words)") == true,
        "\(line) \(error?.message ?? "")")
      #expect(error?.description.uppercased().contains("GFPY") == false)
    }
    let characters = Array(secret)
    for index in characters.indices {
      let (wrong, extra) = (editing(secret) { $0[index] = "7" }, editing(secret) { $0.insert("7", at: index) })
      let missing = editing(secret) { $0.remove(at: index) }
      guard index >= 16 else {
        for line in [wrong, extra, missing] { expectTypo(line, "its prefix goes wrong at character \(index + 1)") }
        continue
      }
      expectTypo(wrong, "character \(index + 1) seems wrong")
      expectTypo(extra, "character \(index + 1) seems to be extra")
      // Either of two like characters may be the one that is missing.
      expectTypo(
        missing, "character \(characters[index - 1] == characters[index] ? index : index + 1) seems to be missing")
    }
    for lookalike in "1BIO é" { expectTypo(editing(secret) { $0[20] = lookalike }, "character 21 cannot be right") }
    expectTypo(editing(secret) { $0.swapAt(16, 17) }, "its checksum does not match")
    expectTypo(String(secret.dropLast(9)), "9 characters are missing")
    expectTypo(secret + "QQ", "it has 2 extra characters")
  }

  @Test func aRecipientsTypoIsCalledOne() {
    let cases = [
      (editing(recipient) { $0[9] = "q" }, "character 10 seems wrong"),
      (editing(recipient) { $0[10] = "1" }, "character 11 cannot be right"),
      (editing(recipient) { $0[3] = "l" }, "its prefix goes wrong at character 4"),
      (String(recipient.dropLast()), "character 62 seems to be missing"),
    ]
    for (text, words) in cases { expectError(.malformedInput, "typo: \(words)") { try X25519Recipient(parsing: text) } }
  }

  @Test(arguments: [
    ("AGE-PLUGIN-YUBIKEY-1QQQQ", "age plugin"), ("AGE-SECRET-KEY-PQ-1QQQQ", "post-quantum"),
    ("ssh-ed25519 AAAAC3Nz", "SSH key"), ("-----BEGIN OPENSSH PRIVATE KEY-----\nAAAA", "SSH key"),
    ("age-encryption.org/v1\n", "encrypted age file"), ("-----BEGIN AGE ENCRYPTED FILE-----", "encrypted age file"),
    ("age1tpm1qqqqqqqqfrd09d", "age plugin"), ("age1pq1qqqqqqqqec4yr7", "post-quantum"),
    ("abandon ability able", "is not an age"),
  ])
  func otherKindsAreNamed(text: String, words: String) {
    expectError(.malformedInput, words) { try recipients(in: text) }
    expectError(.malformedInput, words) { try X25519Recipient(parsing: text) }
  }

  @Test func oneHalfIsNotTakenForTheOther() {
    expectError(.malformedInput, "Line 1 of the key file is a recipient") { try recipients(in: recipient) }
    for text in [secret, secret.lowercased(), "# created: now\n\(secret)\n"] {
      let error = #expect(throws: EnclaveError.self) { try X25519Recipient(parsing: text) }
      #expect(error?.message == "What was given as the recipient is a secret key, not a recipient.")
      #expect(error?.description.uppercased().contains("GFPY") == false)
    }
  }

  @Test func emptyAndEndlessTextIsRefused() {
    for file in ["", "\n\n", "# public key: \(recipient)\n"] {
      expectError(.malformedInput, "holds no key") { try recipients(in: file) }
    }
    expectError(.malformedInput, "is empty") { try X25519Recipient(parsing: " ") }
    let endless = String(repeating: "#", count: 1 << 20 + 1)
    expectError(.inputTooLarge, "1 MiB") { try recipients(in: endless) }
    expectError(.malformedInput, "too long") { try X25519Recipient(parsing: endless) }
  }

  @Test func unusablePointsAreRefused() throws {
    let zeros = [UInt8](repeating: 0, count: 31)
    let orderEight = try #require([UInt8](hex: "e0eb7a7c3b41b8ae1656e3faf19fc46ada098deb9c32b1fd866205165f49b800"))
    for bytes in [[0] + zeros, [1] + zeros, orderEight, zeros, [9] + zeros.dropLast() + [0x80]] {
      expectError(.malformedInput, "not a usable") { try X25519Recipient(bytes: bytes) }
    }
    expectError(.malformedInput, "not a usable") {
      try X25519Recipient(parsing: "age1qqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqq5cu47z")
    }
  }
}
