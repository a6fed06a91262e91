import EnclaveTestSupport
import EnclaveTesting
import Testing

/// Enrollments that peer/client.py forges on a real TPM. Each differs in one thing from one that is accepted.
struct ForgeryTests {
  private static let model = "enclave key create model --pcrs 7; request model > model.request"

  private func forger() throws -> Workbench {
    let bench = try Workbench.made("online")
    try bench.ok(Self.model + " --endorsement-certificate ek.der")
    try bench.ok("cat issuer.pem >> roots.pem; peer client $ENCLAVE_TPM requests model.request")
    return bench
  }

  @Test func eachFaultOfARequestHasItsReason() throws {
    let bench = try forger()
    for (fault, reason) in [
      ("other-ek", "wrong-certificate"), ("unrestricted-ek", "unfit-endorsement-key"),
      ("movable-ek", "unfit-endorsement-key"), ("unrestricted-ak", "attestation-key-not-restricted"),
      ("imported-ak", "attestation-key-not-confined"), ("duplicable-ak", "attestation-key-not-confined"),
      ("imported-key", "key-not-confined"), ("duplicable-key", "key-not-confined"), ("agreeing-key", "key-cannot-sign"),
      ("user-with-auth", "policy-bypass"), ("other-digest", "policy-mismatch"), ("no-digest", "policy-mismatch"),
    ] {
      try bench.refuses("challenge --account alice \(fault).request", reason)
    }
    try bench.ok("challenge --account alice honest.request; challenge --account alice honest-policy.request")
    #expect(try bench.records("challenge/") == 2)
  }

  @Test func eachFaultOfAResponseHasItsReason() throws {
    let bench = try forger()
    try bench.ok("challenge --account alice honest.request > honest.challenge")
    try bench.ok("peer client $ENCLAVE_TPM responses honest \(audience)")
    for (fault, reason) in [
      ("unknown-id", "unknown-challenge"), ("guessed-secret", "wrong-tpm"), ("other-signer", "bad-certification"),
      ("other-signer-named", "bad-certification"), ("made-outside", "bad-certification"),
      ("quote", "bad-certification"),
      ("other-key", "wrong-key"), ("other-key-named", "wrong-key"), ("other-audience", "wrong-audience"),
      ("proof-by-other-key", "bad-proof"), ("proof-of-other-type", "bad-proof"), ("proof-of-other-nonce", "bad-proof"),
    ] {
      try bench.refuses("accept \(fault).response", reason)
    }
    try bench.refuses("CLOCK=+11m accept honest.response", "challenge-expired")
    #expect(try bench.report("verifier list", ".enrollments") == "[]")
    #expect(try bench.report("accept honest.response", ".account") == "alice")
    try bench.refuses("accept honest.response", "challenge-used")
  }

  @Test func anImportedKeyCannotPassForAConfinedOne() throws {
    let bench = try forger()
    for (name, reason) in [("disguised-ak", "wrong-tpm"), ("disguised-key", "wrong-key")] {
      try bench.ok("challenge --account alice \(name).request > \(name).challenge")
      try bench.refuses("peer client $ENCLAVE_TPM answer \(name) \(audience) 2> /dev/null | accept", reason)
    }
    try bench.ok("challenge --account alice honest.request > honest.challenge")
    try bench.ok("peer client $ENCLAVE_TPM answer honest \(audience) | accept")
  }

  @Test func anotherTPMCannotAnswerForACertificate() throws {
    let (owner, other) = (try Workbench.enrolling(), try Workbench.enrolling(on: SoftwareTPM()))
    try owner.ok(Self.model)
    try other.ok(part("answer-for-another-tpm.sh", owner.folder.path))
  }

  @Test func ourClientSaysWhenAChallengeIsForAnotherTPM() throws {
    let (owner, other) = (try Workbench.enrolling(), try Workbench.made("zero-padded"))
    try owner.ok("request k > k.request")
    try other.ok(part("challenge-for-another-tpm.sh", owner.folder.path))
  }

  @Test func aResponseServesOneAudience() throws {
    let bench = try Workbench.enrolling()
    try bench.ok("answer k alice")
    for other in [audience + "/", audience.uppercased(), "https://shop.example"] {
      try bench.refuses("verifier accept --audience \(other) k.response", "wrong-audience")
    }
    try bench.ok("accept k.response")
  }
}
