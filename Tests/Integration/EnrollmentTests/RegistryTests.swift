import EnclaveTestSupport
import EnclaveTesting
import Testing

/// The registry's file, and what keeps it small.
struct RegistryTests {
  @Test func onlyAddingToARegistryCreatesIt() throws {
    let bench = try Workbench.enrolling()
    try bench.ok(
      "peer yubikey alice 1; answer k alice; sign k > signed; request k --otp-file alice.1 > vouched; rm registry*")
    for command in [
      "verifier list", "verifier revoke x", "verifier check-otp alice.1", "check signed", "accept k.response",
      "challenge vouched",
    ] {
      try bench.refuses(command, 3, "registry")
    }
    #expect(try bench.ok("find . -name 'registry*'") == "")
  }

  @Test func itIsReadableByItsOwnerAlone() throws {
    let bench = try Workbench.enrolling()
    let modes = "stat -c %a registry* | sort -u"
    #expect(try bench.ok("umask 0; tokens alice; \(modes)") == "600\n")
    #expect(try bench.ok("chmod 644 registry; tokens bob; \(modes)") == "600\n")
    #expect(try bench.ok("rm registry*; umask 0; answer k alice; \(modes)") == "600\n")
  }

  @Test func aNewerOrForeignFileIsLeftAlone() throws {
    let bench = try Workbench.enrolling()
    try bench.ok("tokens alice 1; peer yubikey bob")
    for (change, code) in [
      ("sqlite3 registry 'pragma user_version = 99'", "newer-format"),
      ("rm registry*; sqlite3 registry 'create table notes(text)'", "malformed-input"),
      ("rm registry*; seq 1000 > registry", "malformed-input"),
    ] {
      try bench.ok("\(change); cp registry before")
      for command in ["list", "check-otp alice.1", "add-token --account bob bob.csv"] {
        try bench.refuses("verifier \(command) --json", 10, code)
      }
      try bench.ok("cmp registry before")
    }
  }

  @Test func seenRequestsAndChallengesArePruned() throws {
    let bench = try Workbench.enrolling()
    try bench.ok("enrol k alice")
    for hours in [0, 2, 4] {
      try bench.ok("CLOCK=+\(hours)h; for n in 1 2 3; do sign k | check; challenge --account alice k.request; done")
      #expect(try bench.records("seen/") == 3)
      #expect(try bench.records("challenge/") == (hours == 0 ? 4 : 3))
    }
  }

  @Test func aClockSetBackDoesNotReviveAPrunedRequest() throws {
    let bench = try Workbench.enrolling()
    try bench.ok("enrol k alice; sign k > signed; check signed; CLOCK=+1h; sign k | check")
    #expect(try bench.records("seen/") == 1)
    try bench.refuses("check signed", "stale")
    try bench.ok("CLOCK=+30 sign k | check")
  }

  @Test func theVerifierNeedsNoTPM() throws {
    let bench = try Workbench.made("zero-padded")
    try bench.ok("answer k alice; sign k > signed")
    bench.tpm.kill()
    try bench.ok("challenge --account alice k.request; accept k.response; check signed")
  }
}
