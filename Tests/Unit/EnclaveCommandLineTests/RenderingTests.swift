import EnclaveCoding
import EnclaveCommandLine
import EnclaveTestSupport
import FoundationEssentials
import Testing

struct RenderingTests {
  @Test(arguments: [
    ("500ms", 500), ("30s", 30_000), ("30", 30_000), ("1.5M", 90_000), ("1h30m", 5_400_000), ("7d", 604_800_000),
    (".25", 250),
  ])
  func durations(text: String, milliseconds: Int) { #expect(Duration(text: text) == .milliseconds(milliseconds)) }

  @Test(arguments: [
    "", "0", "0s", "-1s", "s", "1x", "1h30", "1 s", "1e3", "nan", "inf", "1..2s", "٣s", "99999999999999999999d",
  ])
  func malformedDurations(text: String) { #expect(Duration(text: text) == nil) }

  @Test func jsonKeepsItsOrder() {
    let value: JSON = ["z": .integer(-1), "a": .array([.null, .bool(true), JSON(nil), [:]])]
    #expect(value.text == #"{"z":-1,"a":[null,true,null,{}]}"#)
  }

  @Test func jsonTextComesBackFromAnotherParser() throws {
    let scalars = (Array(0...0x100) + [0x2028, 0x202e, 0x301, 0x1f511]).compactMap { Unicode.Scalar($0) }
    let text = String(String.UnicodeScalarView(scalars))
    let written = JSON.array([.string(text)]).text
    #expect(try JSONDecoder().decode([String].self, from: Data(written.utf8)) == [text])
    #expect(!written.unicodeScalars.contains { $0.value < 0x20 || $0.value == 0x9b || $0.value == 0x202e })
  }

  @Test func tablesAlignWithNoTrailingSpace() {
    #expect(Layout.table([["a", "bb", "c"], ["long", "d"]]) == "a     bb  c\nlong  d\n")
  }

  @Test func helpComesFromTheTable() throws {
    let help = try CommandPath(root: sample).descending(["sign"]).help
    for part in [
      "Usage: tool sign (-k NAME | --public-key FILE) [FILE] [--format F]", "[--header H]...", "  -k, --key NAME ",
      "One of: der, raw.", "  # Sign a file\n  tool sign -k a f\n", "--home",
    ] {
      #expect(help.contains(part))
    }
    #expect(help.split(separator: "\n").allSatisfy { $0.count <= 80 })
    #expect(CommandPath(root: sample).help.contains("  key create  Make one.\n"))
  }

  @Test func groffShowsTheManualsTextAsText() throws {
    let page = ManualPage(root: sample, version: "1", appendices: [("Files", [("~/x", "A file.")])])
    let result = try run(["groff", "-man", "-Tascii", "-P-cbou", "-ww"], input: Data(page.text.utf8))
    #expect(result.errors == "")
    for part in [#".A dot, a \ and a "quote"."#, "tool sign -k 'a'", "tool key create NAME", "TOOL_HOME", "~/x"] {
      #expect(result.text.contains(part))
    }
  }

  @Test(arguments: [
    ("", "words sign key exec"), ("key c", "words create"), ("sign --f", "words --format"),
    ("sign --format ", "words der raw"), ("sign --format=r", "words --format=raw"), ("sign -k ", "words default"),
    ("--home there sign -k t", "words there"), ("sign --json --j", "words"), ("sign -k a ", "files"),
    ("sign -k a f ", "words"), ("sign -- -", "files"), ("--home ", "directories"), ("exec -- ", "programs"),
    ("exec ls -", "files"),
  ])
  func completion(line: String, expected: String) {
    let answer = Completer.answer(words(line), root: sample).split(separator: "\n")
    #expect(answer.map { $0.prefix { $0 != "\t" } }.joined(separator: " ") == expected)
  }
}
