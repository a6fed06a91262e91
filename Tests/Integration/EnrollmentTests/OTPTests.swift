import EnclaveTestSupport
import EnclaveTesting
import Testing

/// `verifier check-otp`, on OTPs that peer/yubikey.py makes.
struct OTPTests {
  @Test func anOTPFindsItsAccountOnce() throws {
    let bench = try Workbench.enrolling()
    try bench.ok("tokens alice,bob 1 2; peer yubikey carol 1")
    #expect(try bench.ok("verifier check-otp alice.1; verifier check-otp < bob.1") == "alice\nbob\n")
    try bench.refuses("verifier check-otp alice.1", "otp-replayed")
    try bench.refuses("verifier check-otp carol.1", "otp-unknown-token")
    try bench.refuses("verifier check-otp --account bob alice.2", "otp-wrong-account")
    for spoilt in ["other-key", "other-id", "bad-crc"] {
      try bench.refuses("verifier check-otp alice.\(spoilt)", "otp-invalid")
    }
    try bench.refuses("echo $(cut -c-12 bob.2)$(cut -c13- alice.2) | verifier check-otp", "otp-invalid")
    // The spoilt ones have far higher counters, which must not have been kept.
    #expect(try bench.report("verifier check-otp --account alice alice.2", ".account") == "alice")
  }

  @Test func countersOnlyGoUpAndCapsLockIsNoPartOfThem() throws {
    let capsLock = 0x8000
    let presses = [
      ("0.0", true), ("0.0", false), ("5.3", true), ("5.2", false), ("4.255", false), ("5.4", true), ("6.0", true),
      ("\(capsLock + 6).0", false), ("\(capsLock + 2).0", false), ("\(capsLock + 6).1", true), ("6.1", false),
      ("6.2", true), ("255.255", true), ("256.0", true), ("32767.255", true), ("65535.255", false), ("1.0", false),
    ]
    let bench = try Workbench.enrolling()
    try bench.ok("tokens alice \(presses.map(\.0).joined(separator: " "))")
    for (counter, isFresh) in presses {
      let script = "verifier check-otp alice.\(counter)"
      if isFresh { try bench.ok(script) } else { try bench.refuses(script, "otp-replayed") }
    }
  }

  @Test func whatIsNoOTPIsMalformedAndIsNotEchoed() throws {
    let bench = try Workbench.enrolling()
    try bench.ok("tokens alice 1")
    let middle = try bench.folder.text("alice.1").dropFirst(14).prefix(16)
    for text in ["", "${otp:0:30}", "${otp:0:43}", "${otp:0:43}a", "$otp$otp", "https://my.yubico.com/yk/#"] {
      try bench.ok("otp=$(cat alice.1); echo \"\(text)\" > bad")
      let result = try bench.sh("verifier check-otp bad")
      #expect(result.status == 10 && !result.errors.contains(middle), "\(text): \(result.errors)")
    }
    try bench.refuses("echo ${RANDOM}x > bad; sign k --otp-file bad", 10, "OTP")
    try bench.refuses("verifier check-otp /dev/zero", 10)
    try bench.ok("verifier check-otp alice.1")
  }
}
