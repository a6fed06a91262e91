import EnclaveTestSupport
import EnclaveTesting
import Testing

/// Of 16 processes that present one thing at once, exactly one succeeds.
struct RaceTests {
  /// Runs the script 16 times at once, with the racer's number as $1.
  private func expectOneWinner(
    _ script: String, on bench: Workbench, othersGet reason: String, sourceLocation: SourceLocation = #_sourceLocation
  ) throws {
    let results = try race(16) { try bench.sh("set \($0); \(script) --json") }.map { try $0.get() }
    let outcomes = results.map { $0.status == 0 ? "accepted" : Workbench.reason(in: $0.errors) ?? $0.errors }
    let expected = ["accepted"] + Array(repeating: reason, count: 15)
    #expect(outcomes.sorted() == expected.sorted(), sourceLocation: sourceLocation)
    // A later process knows only what is on disk.
    try bench.refuses("set 16; \(script)", reason, sourceLocation: sourceLocation)
  }

  @Test func oneRequest() throws {
    let bench = try Workbench.enrolling()
    try bench.ok("enrol k alice; sign k > signed")
    try expectOneWinner("check signed", on: bench, othersGet: "replayed")
  }

  @Test func oneOTP() throws {
    let bench = try Workbench.enrolling()
    try bench.ok("tokens alice 1")
    try expectOneWinner("verifier check-otp alice.1", on: bench, othersGet: "otp-replayed")
  }

  @Test func oneOTPInSixteenRequests() throws {
    let bench = try Workbench.enrolling()
    try bench.ok("tokens alice 1; enrol k alice; for n in {0..16}; do sign k --otp-file alice.1 > signed$n; done")
    try expectOneWinner("check signed$1", on: bench, othersGet: "otp-replayed")
    #expect(try bench.records("seen/") == 1)
  }

  @Test func oneOTPInSixteenEnrollments() throws {
    let bench = try Workbench.enrolling()
    try bench.ok("tokens alice 1; request k --otp-file alice.1 > vouched")
    try expectOneWinner("challenge vouched", on: bench, othersGet: "otp-replayed")
    #expect(try bench.records("challenge/") == 1)
  }

  @Test func oneResponse() throws {
    let bench = try Workbench.enrolling()
    try bench.ok("answer k alice")
    try expectOneWinner("accept k.response", on: bench, othersGet: "challenge-used")
  }

  @Test func racersThatDoNotClashAllSucceed() throws {
    let bench = try Workbench.enrolling()
    try bench.ok("peer yubikey $(seq -s, -f user%g 0 15); for n in {0..15}; do sign k > signed$n; done")
    // These also race to create the registry.
    for result in race(16, { try bench.ok("verifier add-token --account user\($0) user\($0).csv") }) {
      _ = try result.get()
    }
    #expect(try bench.records("token/") == 16)
    try bench.ok("enrol k alice")
    for result in race(16, { try bench.ok("check signed\($0)") }) { #expect(try result.get() == "pay 10\n") }
  }
}
