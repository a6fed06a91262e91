import EnclaveSystem
import EnclaveTestSupport
import Glibc
import Testing

struct PromptTests {
  static let sign = "enclave sign -k k message -o sig --force"
  /// Ends a script with its last status, or with 99 if the terminal's settings have changed.
  static let guarded =
    #"before=$(stty -g); trap 'status=$?; [ "$(stty -g)" = "$before" ] || status=99; exit $status' EXIT;"#

  /// Types each answer as soon as its label is shown.
  func converse(_ bench: Workbench, _ script: String, _ steps: (label: String, keys: String)...) throws -> (
    status: Int32, text: String
  ) {
    try bench.converse(Self.guarded + script, steps)
  }

  @Test func showsPlainTextAndEchoesNothing() throws {
    let bench = try Workbench(promptingFor: "sesame")
    let reason = #"$'Pay \e[2J\nPasscode:\u202e'$(printf 'x%.0s' {1..5000})"#
    let shown = try converse(
      bench, "enclave sign -k k --reason \(reason) < message > sig 2> errors", ("Passcode: ", "sesame\r"))
    #expect(shown.status == 0 && shown.text.contains("\"k\"") && shown.text.count < 700, "\(shown)")
    #expect(shown.text.contains(#"Reason: Pay \u{1b}[2J\nPasscode:\u{202e}xxx"#))
    #expect(shown.text.hasSuffix("x...\nPasscode: \n"))
    try bench.ok("enclave verify -k k --signature sig message; [ ! -s errors ]")
  }

  @Test(arguments: [
    "caf\u{e9} 1\n", "cafe\u{301} 1\r\n", "caf\u{e9}\u{1f511}\u{7f} 2\u{8}1\r", "wrong\u{15}\u{7f}caf\u{e9} 1\r",
    "caf\u{e9} tw\u{f6} \u{17}1\r", "caf\u{e9} 1\u{16}\u{3}\u{7f}\r",
  ])
  func editsALine(keys: String) throws {
    #expect(try converse(Workbench(promptingFor: "caf\u{e9} 1"), Self.sign, ("Passcode: ", keys)).status == 0)
  }

  @Test func takesALongLineWholeOrNotAtAll() throws {
    let passcode = String(repeating: "0123456789abcdef", count: 256)
    let bench = try Workbench(promptingFor: passcode)
    #expect(try converse(bench, Self.sign, ("Passcode: ", passcode + "\r")).status == 0)
    #expect(try converse(bench, Self.sign, ("Passcode: ", passcode + "more\u{15}" + passcode + "\r")).status == 0)
    let shown = try converse(bench, Self.sign, ("Passcode: ", passcode + "x\r"))
    #expect(shown.status == 10 && shown.text.contains("limit of 4096 bytes"), "\(shown)")
    #expect(try bench.triesSpent() == 0)
  }

  @Test func aNewSecretIsTypedTwiceInThreeTries() throws {
    let bench = try Workbench()
    let failed = try converse(bench, "enclave passcode set", ("New passcode: ", "a\rb\r\rc\rd\r"))
    #expect(failed.status == 2 && failed.text.contains("nothing was changed"), "\(failed)")
    #expect(try bench.tpm.handles("nv-index") == [])
    let shown = try converse(
      bench, "enclave passcode set", ("New passcode: ", "\r"), ("cannot be empty.\nNew passcode: ", "sesame\r"),
      ("Repeat the new passcode: ", "sesamy\r"), ("do not match.\nNew passcode: ", "sesame\r\nsesame\r\n"))
    #expect(shown.status == 0 && !shown.text.contains("sesam"), "\(shown)")
    try bench.ok("enclave unlock --passcode-file <(echo sesame)")
  }

  @Test func aScriptNeedNotWaitForThePrompts() throws {
    let bench = try Workbench(promptingFor: "old")
    try bench.ok(#"printf 'old\nnew\nnew\n' | script -qec 'enclave passcode change' /dev/null"#)
    try bench.ok("\(Self.sign) --passcode-file <(echo new)")
    #expect(try bench.onTerminal(Self.sign, typing: "\u{4}").status == 6)
  }

  @Test(arguments: ["\u{3}", "\u{4}", "\u{1c}", "ses\u{3}ame\r", "sesame\u{4}"])
  func aCancelCostsNothingAndLeavesNothingForTheShell(keys: String) throws {
    let bench = try Workbench(promptingFor: "sesame")
    let shown = try converse(bench, "\(Self.sign) || echo status $?; ! read -t 0", ("Passcode: ", keys))
    #expect(shown.status == 0 && shown.text.contains("cancelled") && shown.text.hasSuffix("status 6\n"), "\(shown)")
    #expect(try bench.triesSpent() == 0 && !Files.exists(bench.folder.file("sig")))
  }

  @Test(arguments: [SIGTERM, SIGHUP, SIGINT, SIGALRM]) func aSignalEndsItWithTheTerminalRestored(number: Int32) throws {
    let bench = try Workbench(promptingFor: "sesame")
    let terminal = try Terminal(bench, Self.guarded + "sh -c 'echo $$ > pid; exec \(Self.sign)' || exit")
    try terminal.wait(for: "Passcode: ")
    kill(try #require(pid_t(bench.folder.text("pid").dropLast())), number)
    #expect(try terminal.finish() == 128 + number, "\(terminal.text)")
  }

  @Test func anIgnoredSignalStaysIgnored() throws {
    let bench = try Workbench(promptingFor: "sesame")
    let terminal = try Terminal(bench, "trap '' HUP; echo $$ > pid; exec \(Self.sign)")
    try terminal.wait(for: "Passcode: ")
    kill(try #require(pid_t(bench.folder.text("pid").dropLast())), SIGHUP)
    try terminal.type("sesame\r")
    #expect(try terminal.finish() == 0)
  }

  @Test func aStopFromOutsideDoesNotLeaveTheEchoOn() throws {
    let bench = try Workbench(promptingFor: "sesame")
    try bench.folder.write("job", "echo $$ > pid; exec \(Self.sign)")
    let terminal = try Terminal(bench, Self.guarded + "bash -mc 'sh job; stty $0; echo back; fg' $before")
    try terminal.wait(for: "Passcode: ")
    kill(try #require(pid_t(bench.folder.text("pid").dropLast())), SIGSTOP)
    try terminal.wait(for: "back\nsh job\n\nUsing the key")
    try terminal.type("sesame\r")
    #expect(try terminal.finish() == 0 && !terminal.text.contains("sesame"), "\(terminal.text)")
  }

  // dash, unlike bash, does not put the terminal right for a job that stops.
  @Test func controlZRestoresTheTerminalAndFgAsksAgain() throws {
    let bench = try Workbench(promptingFor: "sesame")
    let shown = try converse(
      bench, "dash -mc '\(Self.sign); stty -g > stopped; fg > /dev/null'; [ $(< stopped) = $before ]",
      ("Passcode: ", "half\u{1a}"), ("Passcode: \nUsing the key", "sesame\r"))
    #expect(shown.status == 0 && !shown.text.contains("sesame"), "\(shown)")
  }

  @Test func inTheBackgroundItNeitherAsksNorStops() throws {
    let bench = try Workbench(promptingFor: "sesame")
    let shown = try converse(bench, "dash -mc '\(Self.sign) & wait $!'")
    #expect(shown.status == 6 && !shown.text.contains("Passcode: "), "\(shown)")
    #expect(try converse(bench, "dash -mc '\(Self.sign); bg; wait %1'", ("Passcode: ", "\u{1a}")).status == 6)
  }

  @Test func withNoWayToAskItFailsAtOnce() throws {
    let bench = try Workbench(promptingFor: "sesame")
    try bench.refuses("\(Self.sign) < passcode", 6, "--passcode-file")
    for command in ["\(Self.sign) --no-prompt", "ENCLAVE_NO_PROMPT=1 \(Self.sign)"] {
      let shown = try converse(bench, command)
      #expect(shown.status == 6 && !shown.text.contains("Passcode: "), "\(shown)")
    }
  }

  @Test func aWaitingPromptHoldsNeitherTheTPMNorTheHome() throws {
    let bench = try Workbench(promptingFor: "sesame")
    let terminal = try Terminal(bench, "enclave unlock")
    try terminal.wait(for: "Passcode: ")
    #expect(try bench.tpm.leftovers() == [])
    try bench.ok("enclave lock; \(Self.sign) --passcode-file passcode")
    try terminal.type("sesame\r")
    #expect(try terminal.finish() == 0)
  }

  @Test func aPasscodeReadsTheSameInEveryOrdinaryForm() throws {
    let tail = String(repeating: "x", count: 995)
    let bench = try Workbench(promptingFor: "caf\u{e9}" + tail)
    for form in ["caf\u{e9}", "cafe\u{301}", "\u{feff}cafe\u{301}"] {
      for end in ["", "\n", "\r\n"] {
        try bench.folder.write("form", form + tail + end)
        try bench.ok("\(Self.sign) --passcode-file form")
      }
    }
    for empty in ["", "\n", "\u{feff}\r\n"] {
      try bench.folder.write("form", empty)
      try bench.refuses("\(Self.sign) --passcode-file form", 10, "empty")
      try bench.refuses("enclave passcode change --passcode-file passcode --new-passcode-file form", 10, "empty")
    }
    #expect(try converse(bench, Self.sign, ("Passcode: ", "\r")).status == 10)
    #expect(try bench.triesSpent() == 0)
    try bench.refuses("\(Self.sign) --passcode-file <(head -c 999 passcode)", 5, "wrong")
    #expect(try bench.triesSpent() == 1)
  }
}
