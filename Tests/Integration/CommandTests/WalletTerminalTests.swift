import EnclaveTestSupport
import Testing

struct WalletTerminalTests {
  @Test func aFirstWalletSetsThePasscodeAndAsksForItOnlyTwice() throws {
    let bench = try Workbench()
    let create = "enclave wallet create w --recovery-out recovery"
    #expect(try bench.onTerminal("\(create) message --no-prompt").status == 12)
    #expect(try bench.converse("\(create) message", ("New passcode: ", "\u{3}")).status == 6)
    #expect(try bench.ok("ls") == "message\n")
    let shown = try bench.converse(
      create, ("New secret: ", "wave sausage\r"), ("Repeat the new secret: ", "wave sausage\r"),
      ("New passcode: ", "sesame\r"), ("Repeat the new passcode: ", "sesame\r"))
    #expect(shown.status == 0 && !shown.text.contains("sesame") && !shown.text.contains("sausage"), "\(shown)")
    for words in ["no passcode yet", "Move it off this machine", "wallet check"] { #expect(shown.text.contains(words)) }
    #expect(try bench.ok("enclave wallet open w --passcode-file <(echo sesame)") == "wave sausage")

    let other = try bench.secondMachine(taking: "w")
    let key = try bench.ok("grep ^AGE recovery")
    let restored = try other.converse(
      "enclave wallet restore w new", ("Recovery key: ", key), ("New passcode: ", "rye\r"),
      ("Repeat the new passcode: ", "rye\r"))
    #expect(restored.status == 0 && !restored.text.contains(key.dropLast()), "\(restored)")
    #expect(try other.ok("enclave wallet open new --passcode-file <(echo rye)") == "wave sausage")
  }

  @Test func eachCommandAsksOnceForThePasscode() throws {
    let bench = try Workbench.withWallet(passcode: true)
    for command in ["update w message", "rekey w", "open w", "create new seed --no-recovery"] {
      let shown = try bench.converse("enclave wallet \(command)", ("Passcode: ", "sesame\r"))
      #expect(shown.status == 0 && shown.text.contains("wallet "), "\(shown)")
    }
    let shown = try bench.converse(
      "enclave wallet backup w -o - --armor", ("Passcode: ", "sesame\r"), ("New backup password: ", "rye\r"),
      ("Repeat the new backup password: ", "rye\r"))
    #expect(shown.status == 0 && shown.text.hasSuffix("-----END AGE ENCRYPTED FILE-----\n"), "\(shown)")
  }

  @Test func typedContentsReplaceOthersOnlyOnceConfirmed() throws {
    let bench = try Workbench.withWallet()
    let item = "--service s --account a"
    let typing = [(label: "New secret: ", keys: "rye\r"), (label: "Repeat the new secret: ", keys: "rye\r")]
    let first = try bench.converse("enclave secret set \(item)", typing.map { ($0.label, "oats\r") })
    #expect(first.status == 0 && !first.text.contains("[y/N]"), "\(first)")
    for (write, read) in [("wallet update w", "wallet open w"), ("secret set \(item)", "secret get \(item)")] {
      let before = try bench.ok("enclave \(read)")
      #expect(try bench.converse("enclave \(write)", ("[y/N] ", "\r")).status == 6)
      #expect(try bench.ok("enclave \(read)") == before)
      let shown = try bench.converse("enclave \(write)", [(label: "[y/N] ", keys: "y\r")] + typing)
      #expect(shown.status == 0 && !shown.text.contains("needs a secret to hold"), "\(shown)")
      #expect(try bench.ok("enclave \(read)") == "rye")
      #expect(try bench.converse("enclave \(write) --yes", typing).status == 0)
    }
  }

  @Test func aTerminalGetsOnlyPlainText() throws {
    let bench = try Workbench.withWallet()
    #expect(try bench.onTerminal("enclave wallet open w") == (0, Workbench.seed + "\n"))
    try bench.ok(#"printf '\e[2J' | enclave wallet update w"#)
    for command in ["open w", "open w --stream", "backup w -o - --backup-password-file words"] {
      let shown = try bench.onTerminal("enclave wallet \(command)")
      #expect(shown.status == 2 && shown.text.contains("-o FILE") && !shown.text.contains("\u{1b}"), "\(shown)")
    }
  }

  @Test func longWorkShowsProgressAndThenErasesIt() throws {
    let bench = try Workbench.withWallet()
    let terminal = try Terminal(bench, "until [ -e enough ]; do echo more; sleep 0.05; done | enclave wallet update w")
    try terminal.wait(for: "Encrypting: ")
    try bench.folder.write("enough", "")
    #expect(try terminal.finish() == 0)
    #expect(terminal.text.hasSuffix("\r\u{1b}[K"))
  }
}
