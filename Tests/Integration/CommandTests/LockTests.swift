import EnclaveTestSupport
import EnclaveTesting
import Testing

/// `unlock`, `lock`, the timer and reboots.
struct LockTests {
  let state = "[.unlocked, .unlockedSinceBoot]"

  @Test func lockingRevokesCopiesOfTheToken() throws {
    let bench = try Workbench.withPasscode()
    try bench.ok("cp -a $ENCLAVE_RUNTIME_DIR stolen")
    let thief = "ENCLAVE_RUNTIME_DIR=$PWD/stolen enclave sign -k unlocked message"
    try bench.ok(thief)
    #expect(try bench.ok("enclave lock 2>&1") == "")
    try bench.refuses(thief, 6, "locked", "enclave unlock")
    try bench.refuses("enclave sign -k unlocked message", 6, "locked", "enclave unlock")
    try bench.signs("first")
    #expect(try bench.report("enclave status", state) == "[false,true]")
    try bench.refuses("enclave lock", 0, "nothing was revoked")
    #expect(try bench.report("enclave lock", ".revoked") == "false")
    #expect(try bench.ok("enclave unlock --passcode-file right 2>&1") == "")
    try bench.signs("unlocked")
    try bench.refuses(thief, 6, "locked")
    try bench.refuses("enclave sign -k each message", 6, "passcode")
    #expect(try bench.triesSpent() == 0)
  }

  @Test func theTimerEndsTheUnlock() throws {
    let bench = try Workbench.withPasscode()
    #expect(try bench.report("enclave unlock --for 2h --passcode-file right", ".unlockSeconds") == "7200")
    #expect(try bench.report("enclave status", ".unlockSeconds | . > 6600 and . <= 7200") == "true")
    try bench.ok("enclave unlock --for 50ms --passcode-file right; sleep 0.05")
    try bench.refuses("enclave sign -k unlocked message", 6, "enclave unlock")
    try bench.refuses("enclave lock", 0, "nothing was revoked")
    try bench.signs("first")
    try bench.refuses("enclave unlock --for 0 --passcode-file right", 2, "--for must be a time")
  }

  @Test func aRebootLocksAndASuspendDoesNot() throws {
    let bench = try Workbench.withPasscode()
    try bench.tpm.suspend()
    for key in ["unlocked", "first"] { try bench.signs(key) }
    try bench.tpm.reboot()
    #expect(try bench.report("enclave status", state) == "[false,false]")
    for key in ["unlocked", "first"] { try bench.refuses("enclave sign -k \(key) message", 6, "enclave unlock") }
    // The passcode of a key that has no class counts as the first unlock, but does not unlock the home.
    try bench.signs("each", "--passcode-file right")
    try bench.signs("first")
    #expect(try bench.report("enclave status", state) == "[false,true]")
    try bench.signs("unlocked", "--passcode-file right")
    #expect(try bench.report("enclave status", ".unlockSeconds | . > 300 and . <= 900") == "true")
    #expect(try bench.triesSpent() == 0)
  }

  @Test(arguments: [false, true]) func racingUnlocksLeaveAWorkingToken(afterReboot: Bool) throws {
    let bench = try Workbench.withPasscode()
    if afterReboot { try bench.tpm.reboot() }
    let racers = try (0..<12).map { index in
      let command = ["unlock", "sign -k unlocked message", "unlock", "sign -k first message"][index % 4]
      return try bench.start("enclave \(command) --passcode-file right --timeout 100s")
    }
    for racer in racers { try racer.finish().succeeded() }
    for key in ["unlocked", "first"] { try bench.signs(key) }
    #expect(try bench.report("enclave lock", ".revoked") == "true")
    #expect(try bench.triesSpent() == 0)
  }

  @Test func ofRacingPasscodesOneIsSet() throws {
    let bench = try Workbench()
    let racers = try (0..<8).map {
      try bench.start("echo \($0) | enclave passcode set --passcode-file - --timeout 100s")
    }
    let statuses = try racers.map { try $0.finish().status }
    #expect(statuses.sorted() == [0, 4, 4, 4, 4, 4, 4, 4])
    try bench.ok("echo \(try #require(statuses.firstIndex(of: 0))) | enclave unlock --passcode-file -")
    #expect(try bench.tpm.handles("nv-index").count == 3)
  }
}
