import EnclaveTestSupport
import EnclaveTesting
import Testing

/// What `verifier check` refuses.
struct SignedRequestTests {
  private func enrolled() throws -> Workbench {
    let bench = try Workbench.enrolling()
    try bench.ok("tokens alice,bob 1 2 3; enrol k alice")
    return bench
  }

  @Test func eachChangeToARequestHasItsReason() throws {
    let bench = try enrolled()
    try bench.ok("sign k > signed; peer signed_requests vary signed k alice.1")
    for (variant, reason) in [
      ("none", "wrong-algorithm"), ("hs256", "wrong-algorithm"), ("es384", "wrong-algorithm"), ("jwt", "wrong-type"),
      ("untyped", "wrong-type"), ("proof", "wrong-type"), ("unknown-kid", "unknown-key"),
      ("changed-payload", "bad-signature"), ("changed-id", "bad-signature"), ("changed-otp", "bad-signature"),
      ("zero-signature", "bad-signature"),
    ] {
      try bench.refuses("check \(variant).jws", reason)
    }
    for variant in ["no-id", "no-time", "text-time", "critical", "end-of-time", "start-of-time"] {
      try bench.refuses("check \(variant).jws", 10)
    }
    try bench.refuses("check newer.jws --json", 10, "newer-format")
    try bench.refuses("jq -r .proof k.response | check", "wrong-type")
    try bench.ok("check honest.jws | cmp - message; check signed; verifier check-otp alice.1")
    for replay in ["signed", "other-s.jws", "same-id.jws"] { try bench.refuses("check \(replay)", "replayed") }
  }

  @Test func aRequestServesOneAudienceAndOneRegistry() throws {
    let bench = try enrolled()
    try bench.ok("sign k > signed; enclave key create stranger")
    for other in [audience + "/", audience.uppercased(), "https://shop.example"] {
      try bench.refuses("verifier check --audience \(other) signed", "wrong-audience")
    }
    try bench.refuses("sign stranger | check", "unknown-key")
    try bench.refuses("answer stranger alice; sign stranger | check", "unknown-key")
    try bench.ok("check signed")
  }

  @Test func aRequestServesOnlyAroundItsTime() throws {
    let bench = try enrolled()
    try bench.refuses("CLOCK=-6m sign k | check", "stale")
    try bench.refuses("CLOCK=+10m sign k | check", "from-the-future")
    try bench.ok("CLOCK=-1m sign k | check; CLOCK=+30 sign k | check")
  }

  @Test func aRequiredOTPMustBeFreshAndTheAccountsOwn() throws {
    let bench = try enrolled()
    try bench.ok("sign k > bare; sign k --otp-file alice.1 | check --require-otp")
    try bench.refuses("check --require-otp bare", "otp-missing")
    try bench.ok("peer yubikey carol 1")
    for flags in ["--require-otp", ""] {
      for (otp, reason) in [
        ("alice.1", "otp-replayed"), ("bob.1", "otp-wrong-account"), ("alice.other-key", "otp-invalid"),
        ("carol.1", "otp-unknown-token"),
      ] {
        try bench.refuses("sign k --otp-file \(otp) | check \(flags)", reason)
      }
    }
    #expect(try bench.report("check bare", ".otp") == "false")
    try bench.ok("verifier check-otp bob.1; sign k --otp-file alice.2 | check")
    try bench.refuses("verifier check-otp alice.2", "otp-replayed")
  }

  @Test func aRefusedRequestDoesNotSpendItsOTP() throws {
    let bench = try enrolled()
    try bench.ok("sign k --otp-file alice.1 > signed; peer signed_requests vary signed k alice.2")
    try bench.refuses("check --require-otp changed-payload.jws", "bad-signature")
    try bench.refuses("verifier check --audience other signed", "wrong-audience")
    try bench.refuses("CLOCK=-10m check signed", "from-the-future")
    try bench.ok("check --require-otp signed")
  }
}
