import EnclaveTestSupport
import EnclaveTesting
import Testing

struct WalletTests {
  @Test func nothingIsChosenInSilence() throws {
    let bench = try Workbench()
    try bench.refuses("enclave wallet create w message", 2, "--recovery-out", "--recovery-recipient", "--no-recovery")
    try bench.refuses("enclave wallet create w message --no-recovery --recovery-out r", 2, "cannot be used together")
    try bench.refuses("enclave wallet create w message --recovery-out r", 12, "passcode set", "--require none")
    #expect(try bench.ok("ls") == "message\n")
    let empty = try bench.sh("enclave wallet create w --require none --no-recovery")
    #expect(empty.status == 0 && empty.errors.contains("The wallet is empty."))
  }

  @Test func theFileAndThePasscodeAreEnoughOnTheSameTPM() throws {
    let bench = try Workbench.withWallet(passcode: true)
    try bench.refuses("enclave wallet open w", 6, "passcode")
    try bench.refuses("enclave wallet open w --passcode-file words", 5)
    try bench.ok(
      """
      rm -rf "$ENCLAVE_HOME" "$ENCLAVE_RUNTIME_DIR"
      enclave wallet open w --passcode-file right -o out; cmp out seed
      enclave wallet open - --passcode-file right < <(cat w) | cmp - seed
      """)
    #expect(try bench.ok("stat -c %a w recovery out") == "600\n600\n600\n")
  }

  @Test func anEmptyUpdateErasesNothing() throws {
    let bench = try Workbench.withWallet()
    try bench.refuses("cp w before; true | enclave wallet update w", 10, "empty", "--allow-empty")
    try bench.refuses("enclave wallet update w ./w", 2, "the wallet itself")
    try bench.ok("cmp w before; enclave wallet update w message; age -d -i recovery w | cmp - message")
    #expect(try bench.ok("enclave wallet update w --allow-empty; enclave wallet open w") == "")
  }

  @Test func showNeedsNoTPMAndVouchesForNothing() throws {
    let bench = try Workbench.withWallet(passcode: true)
    bench.tpm.kill()
    let text = try bench.ok("enclave wallet show w")
    let thumbprint = try bench.report("wallet show w", ".thumbprint")
    for words in [thumbprint, "the passcode, at every use", "software TPM", "37 bytes", "none of it is authenticated"] {
      #expect(text.contains(words), "\(text)")
    }
    #expect(
      try bench.report("wallet show w", "[.require, .software, .recoveryKey, .armored, .length, .authenticated]")
        == #"[["user-presence"],true,true,false,37,false]"#)
  }

  @Test func everyCommandThatOpensAWalletCanExpectItsKey() throws {
    let bench = try Workbench.withWallet()
    let expected = "--expect-key=" + (try bench.report("wallet show w", ".thumbprint"))
    try bench.ok("enclave wallet update w seed \(expected); enclave wallet rekey w \(expected); cp w before")
    for command in ["open w", "update w message", "rekey w", "backup w -o b --backup-password-file words"] {
      try bench.refuses("enclave wallet \(command) \(expected)", 1, "has the device key")
    }
    try bench.refuses("enclave wallet open w --expect-key abc", 2, "43 characters")
    try bench.ok("cmp w before; [ ! -e b ]")
  }

  @Test func rekeyKeepsWhatItIsNotToldToChange() throws {
    let bench = try Workbench.withWallet(passcode: true)
    func rekey(_ flags: String) throws -> String {
      try bench.report("wallet rekey w --passcode-file right \(flags)", "[.require, .pcrs, .recoveryKey, .armored]")
    }
    #expect(try rekey("--require password --password-file words --pcrs 7") == #"[["password"],[7],true,false]"#)
    #expect(try rekey("--password-file words --armor --accessible always") == #"[["password"],[7],true,true]"#)
    try bench.ok("age -d -i recovery w | cmp - seed")
    #expect(try rekey("--password-file words --require none --pcrs none --recovery-out next") == "[[],[],true,true]")
    try bench.ok("age -d -i next w | cmp - seed")
    try bench.refuses("enclave wallet check w --recovery-file recovery", 1, "not this file's")
    #expect(try rekey("--no-recovery") == "[[],[],false,true]")
    try bench.refuses("enclave wallet check w --recovery-file next", 1, "no recovery key")
    try bench.ok("enclave wallet open w | cmp - seed")
  }

  @Test func nothingReplacesAWalletOrARecoveryKeyByAccident() throws {
    let bench = try Workbench.withWallet()
    let create = "enclave wallet create --require none"
    try bench.ok(
      """
      enclave key create k; \(create) armored seed --armor --no-recovery; head -c 200 w > damaged; ln -s w link
      sha256sum w armored damaged recovery > sums
      """)
    for (file, words) in [
      ("w", "a wallet"), ("link", "a wallet"), ("armored", "a wallet"), ("damaged", "a wallet"),
      ("recovery", "a recovery key"),
    ] {
      for command in ["wallet open w", "wallet backup w --backup-password-file words", "sign -k k seed"] {
        try bench.refuses("enclave \(command) -o \(file) --force", 4, words)
      }
    }
    try bench.ok(
      "enclave wallet backup w -o kept --backup-password-file words; sed s/Q/X/ recovery > typo; echo x >> typo")
    try bench.refuses("enclave wallet open w -o kept --force", 4, "a backup")
    try bench.refuses("enclave wallet open w -o typo --force", 4, "a recovery key")
    try bench.refuses("enclave wallet backup w -o words --backup-password-file words --force", 4, "a secret")
    try bench.refuses("enclave wallet open w --expect-key -\(String(repeating: "A", count: 42))", 1, "replaced it")
    try bench.refuses("\(create) w seed --no-recovery", 4, "--force")
    try bench.refuses("\(create) recovery seed --no-recovery --force", 4, "a recovery key")
    try bench.refuses("\(create) new seed --recovery-out recovery --force", 4, "never replaced")
    for flags in ["new", "r"].map({ "--recovery-out r --json -o \($0) --force" }) + ["--recovery-out ./new"] {
      try bench.refuses("\(create) new seed \(flags)", 2, "recovery key")
    }
    for place in ["-", "/dev/null"] { try bench.refuses("\(create) new seed --recovery-out \(place)", 2, "new file") }
    try bench.refuses("\(create) $ENCLAVE_HOME/keys/new seed --no-recovery", 2, "leads into")
    try bench.refuses("\(create) new seed --recovery-out $ENCLAVE_HOME/keys/r", 2, "leads into")
    try bench.ok(
      """
      sha256sum --check sums; [ ! -e new -a ! -e r ]
      \(create) w message --no-recovery --force; enclave wallet open w | cmp - message
      """)
  }
}
