import EnclaveTestSupport
import EnclaveTesting
import Testing

/// Who may enrol a key for an account, and how enrollments and tokens end.
struct AccountTests {
  @Test func anEnrollmentNeedsSomeoneToVouchForIt() throws {
    let bench = try Workbench.enrolling()
    try bench.ok("tokens alice,bob 1 2; request k > bare; request k --otp-file alice.1 > vouched")
    try bench.refuses("challenge bare", "not-vouched")
    try bench.refuses("request k --otp-file alice.other-key | challenge --account alice", "otp-invalid")
    try bench.refuses("challenge --account bob vouched", "otp-wrong-account")
    try bench.refuses("jq '.accessControl.password = true' vouched | challenge", "policy-bypass")
    // None of those spent the OTP, and the challenge does.
    try bench.ok("challenge vouched > c")
    try bench.refuses("challenge vouched", "otp-replayed")
    try bench.refuses("verifier check-otp alice.1", "otp-replayed")
    #expect(try bench.report("respond k c | accept", ".account") == "alice")
  }

  @Test func aKeyBelongsToOneAccount() throws {
    let bench = try Workbench.enrolling()
    try bench.ok("answer k bob; mv k.response overtaken; enrol k alice")
    try bench.refuses("accept overtaken", "key-taken")
    for other in ["bob", "Alice"] { try bench.refuses("challenge --account \(other) k.request", "key-taken") }
    try bench.refuses("CLOCK=+31d challenge --account bob k.request", "key-taken")
    #expect(try bench.report("sign k | check", ".account") == "alice")
  }

  @Test func anEnrollmentLastsThirtyDaysAndIsRenewed() throws {
    let bench = try Workbench.enrolling()
    try bench.ok("enrol k alice")
    #expect(try bench.report("CLOCK=+719h verifier list", "[.enrollments[].state]") == #"["active"]"#)
    #expect(try bench.report("CLOCK=+721h verifier list", "[.enrollments[].state]") == #"["expired"]"#)
    try bench.ok("CLOCK=+719h; sign k | check")
    try bench.refuses("CLOCK=+721h; sign k | check", "enrollment-expired")
    try bench.ok("CLOCK=+721h; answer k alice; accept --for 2d k.response | cmp - k.id; sign k | check")
    try bench.ok("CLOCK=+768h; sign k | check")
    try bench.refuses("CLOCK=+770h; sign k | check", "enrollment-expired")
    #expect(try bench.report("verifier list", ".enrollments | length") == "1")
  }

  @Test func aRevokedTokenIsRefusedEverywhere() throws {
    let bench = try Workbench.enrolling()
    try bench.ok("tokens alice,bob 1; enrol k alice; verifier revoke $(cut -d, -f2 alice.csv)")
    try bench.refuses("verifier check-otp alice.1", "otp-token-revoked")
    try bench.refuses("sign k --otp-file alice.1 | check", "otp-token-revoked")
    try bench.refuses("request k --otp-file alice.1 | challenge --account alice", "otp-token-revoked")
    try bench.refuses("verifier add-token --account alice alice.csv", 4)
    try bench.ok("verifier check-otp bob.1; sign k | check")
  }

  @Test func aListHoldsOneAccountAndNoSecrets() throws {
    let bench = try Workbench.enrolling()
    try bench.ok("tokens al,alice; enrol k alice")
    let accounts = "[[.enrollments[].account], ([.tokens[].account] | sort)]"
    #expect(try bench.report("verifier list", accounts) == #"[["alice"],["al","alice"]]"#)
    #expect(try bench.report("verifier list --account al", accounts) == #"[[],["al"]]"#)
    let shown = try bench.ok("verifier list; verifier list --json")
    let columns = try bench.folder.text("alice.csv").split(separator: ",")
    #expect(shown.contains(columns[1]) && !shown.contains(columns[2]) && !shown.contains(columns[3]))
  }

  @Test func revokingATokenEndsTheChallengeThatItVouchedFor() throws {
    let bench = try Workbench.enrolling()
    try bench.ok("tokens alice 1; request k --otp-file alice.1 | challenge | respond k > response")
    try bench.refuses("verifier revoke $(cut -d, -f2 alice.csv); accept response", "otp-token-revoked")
  }
}
