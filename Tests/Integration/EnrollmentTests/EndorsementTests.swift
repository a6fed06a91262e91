import EnclaveTestSupport
import EnclaveTesting
import Testing

/// Where the endorsement key and its certificate come from, and whom the verifier trusts for them.
struct EndorsementTests {
  /// The verifier has the root alone, so each of these also shows that the issuer is found in the TPM and sent.
  @Test(arguments: [
    "low-rsa", "high-rsa", "high-p256", "zero-padded", "ff-padded", "nonce", "template", "padded-template", "header",
    "tagged-header", "padded-serials", "oaep-key", "sha384-index", "self-read-index",
  ])
  func aTPMEnrolsHoweverItsMakerLaidItOut(layout: String) throws {
    let bench = try Workbench.made(layout)
    try bench.ok("enrol k alice")
    #expect(try bench.ok("jq -j .endorsementCertificate k.request") == bench.ok("base64url ek.der"))
    #expect(try bench.tpm.leftovers() == [])
  }

  @Test(arguments: [("p384", "ecc384"), ("rsa3072", "rsa3072")])
  func aTPMWithOnlyALargerKeyEnrols(kind: String, algorithm: String) throws {
    try Workbench.made("high-\(kind)").ok(part("high-range.sh", kind, algorithm))
  }

  @Test func aTPMWithoutACertificateTakesOneFromAFile() throws {
    let bench = try Workbench.made("online")
    for flags in ["", "--endorsement-key rsa2048", "--endorsement-key p256"] {
      try bench.refuses("request k \(flags)", 3, "--endorsement-certificate")
    }
    try bench.ok("enrol k alice --endorsement-certificate chain.pem")
    try bench.refuses("request k --endorsement-certificate ek.pem | challenge --account alice", "unknown-root")
    try bench.ok("cp issuer.pem roots.pem")
    for file in ["ek.pem", "ek.der"] { try bench.ok("enrol k alice --endorsement-certificate \(file)") }
    try bench.refuses(
      "request k --endorsement-certificate expired.der | challenge --account alice", "certificate-expired")
    try bench.refuses("request k --endorsement-certificate message", 10, "certificate")
    try bench.refuses("request k --endorsement-certificate issuer.pem", 9, "certificate")
    #expect(try bench.tpm.leftovers() == [])
  }

  @Test func anIndexThatHoldsNoCertificateIsReported() throws {
    let bench = try Workbench.made("garbage")
    try bench.refuses("request k", 10, "certificate")
    try bench.ok("enrol k alice --endorsement-certificate chain.pem")
  }

  @Test func onlyTheGivenRootsAreTrusted() throws {
    let (ours, theirs) = (try Workbench.enrolling(), try Workbench.made("zero-padded"))
    let twin = try Workbench.made("online")
    try theirs.ok("request k > k.request; challenge --account alice k.request")
    // The twin's authority has the same names, and other keys.
    for stranger in [ours, twin] {
      try theirs.refuses(
        "verifier challenge --roots '\(stranger.folder.file("roots.pem"))' --account alice k.request", "unknown-root")
    }
    try ours.ok(part("own-root.sh", theirs.folder.path))
  }

  @Test func aCertificateServesOnlyItsOwnKey() throws {
    let bench = try Workbench.enrolling()
    try bench.ok("request k --endorsement-key rsa2048 > rsa; request k --endorsement-key p256 > p256")
    for (key, certificate) in [("rsa", "p256"), ("p256", "rsa")] {
      let swap = "jq --argjson c $(jq .endorsementCertificate $1) '.endorsementCertificate = $c' \(key)"
      try bench.refuses("set \(certificate); \(swap) | challenge --account alice", "wrong-certificate")
      try bench.ok("set \(key); \(swap) | challenge --account alice")
    }
  }

  @Test func anEndorsementPasswordIsAskedForAndStaysOffTheBus() throws {
    let bench = try Workbench.onItsOwnTPM()
    let (password, activateCredential) = ("the owner of privacy", UInt32(0x147))
    let changing = try bench.tpm.recordBus { try bench.ok("tpm2_changeauth -c e '\(password)'") }
    #expect(changing.contains(Array(password.utf8)))
    try bench.ok("echo '\(password)' > right; echo barley > wrong")
    try bench.refuses("request k", 6, "endorsement password")
    try bench.refuses("request k --endorsement-password-file wrong", 5, "endorsement password")
    // The RSA key is persisted, so that reading it takes no password.
    for flags in ["--endorsement-key rsa2048", "--endorsement-key p256 --endorsement-password-file right"] {
      let log = try bench.tpm.recordBus {
        try bench.ok("request k \(flags) | challenge --account alice > c")
        try bench.refuses("respond k c", 6, "endorsement password")
        try bench.refuses("respond k c --endorsement-password-file wrong", 5, "endorsement password")
        #expect(try bench.tpm.leftovers() == [])
        try bench.ok("respond k c --endorsement-password-file right > response; accept response")
      }
      let secret = Array(try bench.sh("echo $(jq -r .secret response)= | basenc -d --base64url").succeeded().output)
      #expect(secret.count == 32 && log.commandCodes.contains(activateCredential))
      #expect(!log.contains(secret))
      #expect(!log.contains(Array(password.utf8)))
    }
  }
}
