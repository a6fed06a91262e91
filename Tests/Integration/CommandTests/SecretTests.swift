import EnclaveTestSupport
import Testing

struct SecretTests {
  let ci = "--service api --account ci"

  @Test func setKeepsRulesUnlessGivenNewOnes() throws {
    let bench = try Workbench.withPasscode()
    func listed() throws -> String { try bench.report("secret list", ".[] | [.label, .require, .thisDeviceOnly]") }
    try bench.ok("printf 'a\\0b\\n' > v; enclave secret set \(ci) --require passcode --label 'My \"token\"' < v")
    try bench.ok("enclave secret set \(ci) --this-device-only < v; enclave secret set \(ci) < v")
    #expect(try listed() == #"["My \"token\"",["passcode"],true]"#)
    try bench.refuses("enclave secret get \(ci)", 6, "api/ci")
    try bench.ok("enclave secret get \(ci) --passcode-file right --require passcode | cmp - v")
    try bench.refuses("enclave secret set \(ci) < /dev/null", 10, "--allow-empty")
    try bench.refuses("head -c 1048577 /dev/zero > big; enclave secret set \(ci) < big", 10, "1 MiB")
    try bench.ok("enclave secret set \(ci) --require none < v; enclave secret get \(ci) | cmp - v")
    try bench.refuses("enclave secret get \(ci) --require passcode", 1, "other rules")
    #expect(try listed() == #"["My \"token\"",[],true]"#)
    try bench.refuses(
      "enclave secret set \(ci) --require passcode < v; enclave passcode remove", 2, "api/ci", "secret export")
    try bench.ok("enclave passcode remove --yes")
    #expect(try bench.ok("enclave secret list").contains("lost with its passcode"))
    try bench.refuses("enclave secret get \(ci)", 12, "removed")
  }

  @Test func execPutsSecretsInTheEnvironmentAndAsksOnce() throws {
    let bench = try Workbench.withPasscode()
    try bench.folder.write("ask", "#!/bin/sh\necho >> asked; echo sesame\n", mode: 0o700)
    let printed = try bench.ok(
      """
      printf 'one\\r\\n' | enclave secret set --service a/b --account 'c%d' --group g --require passcode
      printf '\\xff $HOME\\n\\n' | enclave secret set \(ci) --group g --require passcode
      B=old ENCLAVE_ASKPASS=./ask enclave secret exec A=a%2Fb/c%25d B=api/ci --group g -- \
        sh -c 'printf "%s|%s|%s|" "$A" "$B" "$1"' sh --json | tr '\\377' F; wc -l < asked
      """)
    #expect(printed == "one|F $HOME\n|--json|1\n")
    try bench.ok("printf 'a\\0' | enclave secret set --service nul --account x; enclave secret set \(ci) message")
    for (words, status, message) in [
      ("A=api/ci -- sh -c 'exit 42'", 42, ""), ("A=nul/x -- true", 125, "NUL"), ("A=no/such -- true", 125, "no secret"),
      ("A=api/ci -- no-such-program", 127, "no-such-program"), ("A=api/ci -- ./message", 126, "message"),
      ("1A=api/ci -- true", 125, "VAR="), ("A=hunter2 -- true", 125, "VAR="), ("A=api/ci", 125, "CMD"),
    ] as [(String, Int32, String)] {
      let result = try bench.sh("enclave secret exec \(words)")
      #expect(
        result.status == status && (message.isEmpty || result.errors.contains(message)), "\(words) \(result.errors)")
      #expect(!result.errors.contains("hunter2"))
    }
  }

  @Test func exportSaysWhatStaysAndImportTakesItToAnotherTPM() throws {
    let bench = try Workbench()
    let export = try bench.sh(
      """
      enclave secret set \(ci) message; enclave secret set --service s --account a --this-device-only message
      echo 'six words' > words; enclave secret export -o backup --backup-password-file words
      """)
    #expect(export.status == 0 && export.errors.contains("1 item may not leave"))
    let moved =
      "enclave secret import backup --backup-password-file words; enclave secret list | wc -l; enclave secret get \(ci)"
    #expect(try bench.ok("enclave simulator exec -- sh -ec '\(moved)'") == "1\nhello\n")
    try bench.refuses("enclave secret import backup --backup-password-file message", 5, "wrong")
  }

  @Test func sixteenWritersLoseNothing() throws {
    let count = try Workbench().ok(
      """
      writer() { for n in 1 2 3; do echo $1.$n | enclave secret set --service $1 --account $n; done; }
      for w in $(seq 16); do writer $w & pids+=($!); done; for pid in "${pids[@]}"; do wait $pid; done
      for w in $(seq 16); do for n in 1 2 3; do [ $(enclave secret get --service $w --account $n) = $w.$n ]; done; done
      enclave secret list | wc -l
      """)
    #expect(count == "48\n")
  }

  @Test func killedAtEachStepOfASet() throws {
    let bench = try Workbench()
    try bench.ok("head -c 200K /dev/urandom > new; enclave secret set --service s --account kept message")
    try bench.interrupt(
      """
      import sqlite3
      def finished():
          ok("secret set \(ci) message")
      finished()
      for step in kills(lambda: "secret set \(ci) new"):
          value = enclave("secret", "get", "--service", "api", "--account", "ci")
          assert value in (b"hello\\n", Path("new").read_bytes())
          outcomes.add(value)
          assert sqlite3.connect(home + "/keychain.sqlite").execute("PRAGMA integrity_check").fetchall() == [("ok",)]
          finished()
      assert enclave("secret", "get", "--service", "s", "--account", "kept") == b"hello\\n"
      """)
  }

  @Test(.enabled(if: WalletInterruptionTests.canMount)) func aFullDiskLeavesTheOldValue() throws {
    let bench = try Workbench()
    try bench.folder.write(
      "fill",
      """
      mkdir disk; mount -t tmpfs -o size=1m none disk; export ENCLAVE_HOME=disk; head -c 20K /dev/urandom > new
      enclave secret set \(ci) message; cat /dev/zero > disk/filler || true
      until enclave secret set \(ci) new 2> errors; do
        [ $? = 11 ]; enclave secret get \(ci) | cmp - message; truncate -s -8K disk/filler; echo refused
      done
      enclave secret get \(ci) | cmp - new
      """)
    #expect(try bench.ok("unshare -Urm bash -euo pipefail fill").hasPrefix("refused\nrefused\n"))
  }

  @Test func anExportToATerminalIsRefusedWithoutNamingAFlagThatItLacks() throws {
    let shown = try Workbench().onTerminal("enclave secret export -o -")
    #expect(shown.status == 2 && shown.text.contains("is binary") && !shown.text.contains("--armor"), "\(shown)")
  }
}
