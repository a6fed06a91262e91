import EnclaveTPMStructures
import EnclaveTestSupport
import EnclaveTesting
import TPMEnclave
import Testing

/// `doctor`, `setup` and `lockout reset`.
struct DoctorTests {
  @Test func warningsAloneExitZeroAndNoTryIsSpent() throws {
    let bench = try Workbench.withPasscode()
    try bench.ok("enclave key create own --require password --password-file right")
    let text = try bench.ok("enclave doctor --passcode-file wrong --password-file wrong")
    #expect(text.contains(/warning +lockout\s/) && text.contains(/hint: .*enclave setup/))
    #expect(text.ranges(of: /ok +key\s/).count == 5)
    try bench.ok("enclave setup --lockout-password-out saved; enclave lock")
    try bench.tpm.reboot()
    #expect(
      try bench.report("enclave doctor", #"[.healthy, any(.findings[]; .hint // "" | test("setup"))]"#)
        == "[true,false]")
    #expect(try bench.triesSpent() == 0)
    #expect(try bench.tpm.leftovers() == [])
  }

  @Test(arguments: [
    ("sed -i 3d $ENCLAVE_HOME/keys/each.pem", 10, "key each"),
    ("sed -i 3d $ENCLAVE_HOME/passcode.pem", 10, "passcode"),
    ("enclave simulator exec -- enclave --home $ENCLAVE_HOME key create stray", 9, "key stray"),
    ("enclave key create boot --pcrs 7; tpm2_pcrextend 7:sha256=$(printf %064d 1)", 12, "key boot"),
    ("cp -a $ENCLAVE_HOME copy; enclave --home copy passcode remove -y", 12, "key each,key first,key unlocked"),
    ("tpm2_clear", 9, "passcode,key each,key first,key plain,key unlocked"),
    ("for n in 1 2 3; do enclave unlock --passcode-file wrong || true; done", 7, "lockout"),
  ])
  func itFindsEachProblem(damage: String, status: Int32, subjects: String) throws {
    let bench = try Workbench.withPasscode()
    try bench.ok(damage)
    let spent = try bench.triesSpent()
    let result = try bench.sh("enclave doctor")
    #expect(result.status == status && result.text.contains("problem "), "\(result.text)\(result.errors)")
    try bench.refuses("enclave doctor --json -o report", status, "problem")
    let problems = #".findings | map(select(.severity == "problem" and .hint and .code).subject) | join(",")"#
    #expect(try bench.ok("jq -j '.healthy, \" \", (\(problems))' report") == "false \(subjects)", "\(result.text)")
    #expect(try bench.triesSpent() == spent)
  }

  @Test func itWarnsOfALostIndexWhichAnUnlockDefinesAgain() throws {
    let bench = try Workbench.withPasscode()
    try bench.ok("tpm2_nvundefine \(try #require(try bench.tpm.enclave.pinnedIndices())[.unlocked].handle)")
    #expect(try bench.ok("enclave doctor").contains(/warning +passcode\s/))
    #expect(try bench.ok("enclave unlock --passcode-file right; enclave doctor").contains(/ok +passcode\s/))
    try bench.signs("unlocked")
  }

  @Test func itReportsATPMThatIsGone() throws {
    let bench = try Workbench(keys: "k")
    bench.tpm.kill()
    let result = try bench.sh("enclave doctor")
    #expect(result.status == 8 && result.text.contains(/problem +tpm\s/) && !result.text.contains(/ok +key/))
  }

  @Test func itWarnsOfAHomeThatOthersCanRead() throws {
    let bench = try Workbench(keys: "k")
    #expect(try bench.ok("chmod -R go+rX $ENCLAVE_HOME; enclave doctor").contains(/warning +home\s/))
  }

  @Test func setupSavesAPasswordThatOtherToolsCanUse() throws {
    let bench = try Workbench.withPasscode()
    #expect(try bench.ok("umask 0; enclave setup --lockout-password-out saved 2>&1; stat -c %a saved") == "600\n")
    #expect(try bench.property("MAX_AUTH_FAIL") > 3)
    #expect(try bench.sh("enclave unlock --passcode-file wrong").status == 5)
    try bench.ok("tpm2_dictionarylockout --clear-lockout --auth \"str:$(cat saved)\"")
    #expect(try bench.triesSpent() == 0)
    try bench.refuses("enclave setup --lockout-password-out again", 4, "lockout password")
    try bench.ok("test ! -e again")
  }

  @Test func setupChangesNothingUnlessThePasswordIsSaved() throws {
    let bench = try Workbench(keys: "k")
    let setup = "enclave setup --lockout-password-out"
    for file in ["message", "message --force", "/dev/null", "/dev/stdout"] {
      try bench.refuses("\(setup) \(file)", 4, "exists already")
    }
    try bench.refuses("\(setup) -", 2, "new file")
    try bench.refuses("\(setup) saved --json -o ./saved --force", 2, "different names")
    try bench.refuses("\(setup) $ENCLAVE_HOME/keys/saved", 2, "keys")
    try bench.refuses("\(setup) missing/saved", 11, "missing")
    try bench.refuses("ulimit -f 0; \(setup) saved", 11, "saved")
    try bench.refuses("enclave setup", 2, "--lockout-password-out")
    #expect(try bench.ok("cat message; test ! -e saved") == "hello\n")
    #expect(try bench.report("enclave status", "[.lockoutPassword, .maximumTries]") == "[false,3]")
  }

  @Test func aResetTriesTheLockoutPasswordOnceAndOnlyWhenGiven() throws {
    let bench = try Workbench.withPasscode()
    try bench.ok("enclave setup --lockout-password-out saved")
    try bench.refuses("enclave unlock --passcode-file wrong", 5, "wrong")
    try bench.refuses("enclave lockout reset", 6, "lockout password")
    #expect(try bench.triesSpent() == 1)
    #expect(try bench.ok("enclave lockout reset --lockout-password-file saved 2>&1") == "")
    #expect(try bench.triesSpent() == 0)
    let log = try bench.tpm.recordBus {
      try bench.refuses("enclave lockout reset --lockout-password-file wrong", 5, "lockout password")
    }
    let dictionaryAttackLockReset: UInt32 = 0x139
    #expect(log.commandCodes.count { $0 == dictionaryAttackLockReset } == 1)
    try bench.refuses("enclave lockout reset --lockout-password-file saved", 7, "lockout password")
    try bench.signs("each", "--passcode-file right")
  }
}
