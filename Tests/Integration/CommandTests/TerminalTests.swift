import EnclaveTestSupport
import FoundationEssentials
import Testing

struct TerminalTests {
  @Test func binaryResultsBecomeBase64() throws {
    let bench = try Workbench(keys: "k")
    for (command, check) in [
      ("sign -k k message", "openssl dgst -sha256 -verify k.pub -signature shown message"),
      ("encrypt -k k message", "enclave decrypt -k k shown | cmp - message"),
      ("agree -k k --public-key k.pub --raw", "enclave agree -k k --public-key k.pub --raw | cmp - shown"),
    ] {
      let shown = try bench.onTerminal("enclave \(command)")
      #expect(shown.status == 0)
      try bench.folder.write("shown", try #require(Data(base64Encoded: String(shown.text.dropLast()))))
      try bench.ok(check)
    }
  }

  @Test func otherBinaryOutputIsRefused() throws {
    let bench = try Workbench(keys: "k")
    try bench.ok(#"printf '\e[2J' | enclave encrypt -k k -o escape; printf 'grüß' | enclave encrypt -k k -o text"#)
    for command in ["key public k --format der", "sign -k k message --encoding binary", "decrypt -k k escape"] {
      let shown = try bench.onTerminal("enclave \(command)")
      #expect(shown.status == 2 && shown.text.contains("-o FILE") && !shown.text.contains("\u{1b}"), "\(shown)")
    }
    #expect(try bench.onTerminal("enclave decrypt -k k text") == (0, "grüß\n"))
    #expect(try bench.onTerminal("enclave sign -k k message -o sig") == (0, ""))
    #expect(try bench.folder.read("sig").first == 0x30)
  }

  @Test func deletingNeedsAYes() throws {
    let bench = try Workbench(keys: "k")
    for answer in ["\n", "n\n", "yes, but\n", "\u{4}"] {
      #expect(try bench.onTerminal("enclave key delete k", typing: answer).status == 6)
    }
    #expect(try bench.onTerminal("enclave key delete k --no-prompt", typing: "y\n").status == 2)
    #expect(try bench.onTerminal("ENCLAVE_NO_PROMPT=1 enclave key delete k", typing: "y\n").status == 2)
    #expect(try bench.onTerminal("enclave key list").text.hasPrefix("NAME "))
    let shown = try bench.onTerminal("enclave key delete k < /dev/null", typing: "Y\n")
    #expect(shown.status == 0 && shown.text.contains("k (software)") && shown.text.contains("can be decrypted"))
    #expect(try bench.ok("enclave key list") == "")
  }

  @Test func longWorkShowsProgressAndThenErasesIt() throws {
    let bench = try Workbench(keys: "k")
    let terminal = try Terminal(bench, "until [ -e enough ]; do echo more; sleep 0.05; done | enclave sign -k k -o sig")
    try terminal.wait(for: "Hashing: ")
    try bench.folder.write("enough", "")
    #expect(try terminal.finish() == 0)
    #expect(terminal.text.hasSuffix("\r\u{1b}[K"))
  }

  @Test func controlCReachesAProgramOnceAndLeavesItsTPMRunning() throws {
    let bench = try Workbench()
    try bench.folder.write(
      "child", "trap 'echo caught; over=1' INT; echo ready; until [ \"$over\" ]; do sleep 0.05; done; enclave status")
    let terminal = try Terminal(bench, "exec enclave simulator exec sh child")
    try terminal.wait(for: "ready")
    try terminal.type("\u{3}")
    #expect(try terminal.finish() == 0)
    #expect(terminal.text.ranges(of: "caught").count == 1)
  }
}
