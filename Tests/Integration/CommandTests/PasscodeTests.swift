import EnclaveTestSupport
import EnclaveTesting
import Testing

/// Setting, changing and removing the passcode, and what wrong guesses cost.
struct PasscodeTests {
  @Test func settingItWarnsUntilThereIsALockoutPassword() throws {
    let bench = try Workbench()
    #expect(try bench.report("enclave status", "[.passcode, .unlocked, .lockoutPassword]") == "[false,false,false]")
    try bench.refuses("enclave passcode set", 6, "passcode")
    try bench.refuses("enclave passcode set --passcode-file message", 0, "warning", "enclave setup")
    #expect(try bench.report("enclave status", "[.passcode, .unlocked, .unlockedSinceBoot]") == "[true,true,true]")
    try bench.refuses("enclave passcode set --passcode-file <(echo other)", 4, "passcode change")
    #expect(try bench.tpm.handles("nv-index").count == 3)
    let second = "enclave --home second passcode set --new-passcode-file message 2>&1"
    #expect(try bench.ok("enclave setup --lockout-password-out saved; \(second)") == "")
  }

  @Test func whatNeedsAPasscodeSaysThatThereIsNone() throws {
    let bench = try Workbench()
    for command in [
      "key create k --require passcode", "key create k --accessible when-passcode-set",
      "unlock --passcode-file message", "passcode change --passcode-file message --new-passcode-file message",
    ] {
      try bench.refuses("enclave \(command)", 12, "passcode set")
    }
    try bench.refuses("enclave passcode remove", 3, "no passcode")
    #expect(try bench.ok("enclave key list") == "")
  }

  @Test func afterAChangeTheOldPasscodeOpensNothing() throws {
    let bench = try Workbench.withPasscode()
    try bench.ok("cp -a $ENCLAVE_HOME copy; cp -a $ENCLAVE_RUNTIME_DIR tokens")
    try bench.refuses("enclave passcode change --passcode-file right", 6, "new passcode")
    try bench.refuses("enclave passcode change --passcode-file wrong --new-passcode-file new", 5, "wrong")
    try bench.ok("enclave passcode change --passcode-file <(cat right) --new-passcode-file - < new")
    try bench.ok("rm -r $ENCLAVE_RUNTIME_DIR; cp -a tokens $ENCLAVE_RUNTIME_DIR")
    for home in ["--home copy", ""] {
      for key in ["unlocked", "first"] { try bench.refuses("enclave sign -k \(key) message \(home)", 6, "unlock") }
      try bench.tpm.resetLockout()
      try bench.refuses("enclave sign -k each message --passcode-file right \(home)", 5, "wrong")
      try bench.refuses("enclave unlock --passcode-file right \(home)", 5, "wrong")
    }
    for key in ["each", "unlocked", "first"] {
      for home in ["--home copy", ""] { try bench.signs(key, "--passcode-file new \(home)") }
    }
  }

  @Test func removalNamesWhatDiesAndWantsAConfirmation() throws {
    let bench = try Workbench.withPasscode()
    try bench.refuses(
      "enclave passcode remove", 2, "keys each, first and unlocked.", "wallet", "dataRepresentation", "--yes")
    let declined = try bench.onTerminal("enclave passcode remove", typing: "\n")
    #expect(declined.status == 6 && declined.text.contains("each, first and unlocked"))
    try bench.signs("each", "--passcode-file right")
    #expect(try bench.onTerminal("enclave passcode remove", typing: "yes\n").status == 0)
    #expect(try bench.tpm.handles("nv-index") == [])
  }

  @Test func theSamePasscodeRevivesNoKey() throws {
    let bench = try Workbench.withPasscode()
    try bench.ok("cp -a $ENCLAVE_HOME copy")
    #expect(try bench.report("enclave passcode remove --yes", ".destroyedKeys") == #"["each","first","unlocked"]"#)
    #expect(try bench.ok("enclave key show each").contains("this home has none now"))
    for step in ["true", "enclave passcode set --passcode-file right"] {
      try bench.ok(step)
      for key in ["each", "first", "unlocked", "each --home copy"] {
        try bench.refuses("enclave sign -k \(key) message --passcode-file right", 12, "passcode", "removed")
      }
    }
    try bench.signs("plain")
    #expect(try bench.triesSpent() == 0)
    #expect(try bench.ok("enclave key show each").contains("an earlier passcode"))
    #expect(try bench.ok("enclave key list | grep -c 'earlier passcode'") == "3\n")
    try bench.refuses("enclave passcode remove", 2, "No stored key", "wallet")
  }

  @Test func eachWrongGuessCostsOneTryAndALockoutSparesKeysWithNothingToGuess() throws {
    let bench = try Workbench.withPasscode()
    try bench.ok("enclave key create own --require password --password-file right")
    let guesses = [
      ("sign -k each --lines message --passcode-file", "2 tries"), ("sign -k own message --password-file", "1 try"),
    ]
    for (spent, (command, left)) in guesses.enumerated() {
      try bench.refuses("enclave \(command) wrong", 5, "wrong", left)
      #expect(try bench.triesSpent() == spent + 1)
    }
    try bench.refuses("enclave unlock --passcode-file wrong", 5, "17 minutes")
    for (command, _) in guesses { try bench.refuses("enclave \(command) right", 7, "17 minutes", "lockout reset") }
    #expect(
      try bench.report("enclave status", "[.lockedOut, .triesLeft, .maximumTries, .recoverySeconds]")
        == "[true,0,3,1000]")
    for key in ["plain", "unlocked", "first"] { try bench.signs(key) }
    try bench.ok("enclave lock; enclave lockout reset")
    #expect(try bench.triesSpent() == 0)
    try bench.signs("each", "--passcode-file right")
  }

  @Test func powerCutsNeverLockOutAKeyWithNothingToGuess() throws {
    let bench = try Workbench(keys: "plain")
    try bench.ok("enclave key create bound --pcrs 7")
    for _ in 0..<4 {
      try bench.tpm.cutPower()
      for key in ["plain", "bound"] { try bench.signs(key) }
    }
    #expect(try bench.triesSpent() == 0)
  }

  @Test func anotherTPMOrAMissingPasscodeCostsNoTry() throws {
    let (bench, other) = (try Workbench.withPasscode(), try Workbench.withPasscode())
    try other.refuses("enclave --home \(bench.tpm.home) sign -k each message --passcode-file wrong", 9, "TPM")
    #expect(try other.sh("enclave --home \(bench.tpm.home) unlock --passcode-file wrong").status == 9)
    try bench.refuses("enclave sign -k each message", 6, "passcode")
    try bench.refuses("ENCLAVE_ASKPASS=false enclave sign -k each message", 6, "cancelled")
    #expect(try [bench.triesSpent(), other.triesSpent()] == [0, 0])
    try bench.signs("each", "--passcode-file right")
  }
}
