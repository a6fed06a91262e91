import EnclaveCoding
import EnclaveCrypto
import EnclaveTestSupport
import FoundationEssentials
import Testing

@Suite struct EncodingTests {
  @Test(arguments: [0, 1, 2, 3, 49_151, 49_152, 100_001]) func encodingsMatchCoreutils(count: Int) throws {
    var generator = SeededGenerator(seed: 4)
    let input = Data(generator.bytes(count: count))
    let scripts: [TextEncoding: String] = [
      .binary: "cat", .base64: "base64 -w0", .base64url: "basenc --base64url -w0 | tr -d =",
      .hex: "basenc --base16 -w0 | tr A-F a-f",
    ]
    for (encoding, script) in scripts {
      #expect(try Data(encoding.encode(input)) == output(of: ["sh", "-c", script], input: input))
    }
  }

  @Test func hex() {
    for form in ["00ab", "00AB", "0x00ab", "00:ab", " 00 ab\n"] { #expect([UInt8](hex: form) == [0, 0xab]) }
    for form in ["0", "0g", "0x", "abc", "é"] { #expect([UInt8](hex: form) == nil) }
    #expect([UInt8](hex: "") == [])
  }

  @Test func printable() {
    #expect("Zoë 日本 👩‍💻".printable == "Zoë 日本 👩‍💻")
    #expect("a\r\n\t\0\u{1b}[2J\u{7f}".printable == #"a\r\n\t\u{0}\u{1b}[2J\u{7f}"#)
    #expect("\u{9b}\u{202e}\u{2066}\u{61c}\u{2028}".printable == #"\u{9b}\u{202e}\u{2066}\u{61c}\u{2028}"#)
  }

  @Test func pemBlocksAreFoundAmongOtherText() throws {
    let file = "naïve\n-----BEGIN A-----\nAQ\nID\n-----END A-----\nnote\n-----BEGIN B 2-----\n-----END B 2-----"
    for form in variations(ofText: file) {
      #expect(
        try PEMBlock.all(in: form) == [PEMBlock(label: "A", bytes: [1, 2, 3]), PEMBlock(label: "B 2", bytes: [])])
    }
    #expect(try PEMBlock.all(in: Data()) == [])
  }

  @Test(arguments: [0, 47, 48, 49]) func pemIsWrappedAsOpenSSLWrapsIt(count: Int) throws {
    let body = text(try output(of: ["openssl", "base64"], input: Data(count: count)))
    #expect(
      PEMBlock(label: "A", bytes: Array(Data(count: count))).text == "-----BEGIN A-----\n\(body)-----END A-----\n")
  }

  @Test(arguments: ["A", "AR==", "AQ===", "AQID=", "AQ==AQ==", "A?ID"]) func looseBase64IsRefused(body: String) throws {
    try expectRefusal(saying: "not base64") {
      try PEMBlock.all(in: Data("-----BEGIN A-----\(body)-----END A-----".utf8))
    }
  }

  @Test func brokenArmorIsRefused() throws {
    try expectRefusal(saying: "no END line") { try PEMBlock.all(in: Data("-----BEGIN A-----\n-----END B-----".utf8)) }
    try expectRefusal(saying: "BEGIN line") { try PEMBlock.all(in: Data("-----BEGIN A\n-----END A-----".utf8)) }
  }
}
