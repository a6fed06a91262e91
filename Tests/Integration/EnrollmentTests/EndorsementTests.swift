import EnclaveTestSupport
import EnclaveTesting
import Testing

/// Where the endorsement key and its certificate come from, and whom the verifier trusts for them.
struct EndorsementTests {
  /// The verifier has the root alone, so each of these also shows that the issuer is found in the TPM and sent.
  @Test(arguments: ["low-rsa", "high-rsa", "high-p256", "zero-padded", "ff-padded", "nonce", "template"])
  func aTPMEnrolsHoweverItsMakerLaidItOut(layout: String) throws {
    let bench = try Bench.made(layout)
    try bench.ok(
      """
      enrol k alice
      test $(jq -r .endorsementCertificate k.request) = $(basenc -w0 --base64url ek.der | tr -d =)
      """)
    #expect(try bench.tpm.leftovers() == [])
  }

  @Test func aTPMWithoutACertificateTakesOneFromAFile() throws {
    let bench = try Bench.made("online")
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
    let bench = try Bench.made("garbage")
    try bench.refuses("request k", 10, "certificate")
    try bench.ok("enrol k alice --endorsement-certificate chain.pem")
  }

  @Test func onlyTheGivenRootsAreTrusted() throws {
    let (ours, theirs) = (try Bench(), try Bench.made("zero-padded"))
    let twin = try Bench.made("online")
    try theirs.ok("request k > k.request; challenge --account alice k.request")
    // The twin's authority has the same names, and other keys.
    for stranger in [ours, twin] {
      try theirs.refuses(
        "verifier challenge --roots '\(stranger.folder.file("roots.pem"))' --account alice k.request", "unknown-root")
    }
    try ours.refuses(
      """
      der() { openssl x509 -in '\(theirs.folder.path)/'$1 -outform der; }
      jq --arg chain $({ der issuer.pem; der roots.pem; } | basenc -w0 --base64url | tr -d =) \
        '.endorsementChain = $chain' '\(theirs.folder.file("k.request"))' > own-root
      challenge --account alice own-root
      """, "unknown-root")
    try ours.ok("cat '\(theirs.folder.file("roots.pem"))' >> roots.pem; challenge --account alice own-root")
  }

  @Test func aCertificateServesOnlyItsOwnKey() throws {
    let bench = try Bench()
    try bench.ok("request k --endorsement-key rsa2048 > rsa; request k --endorsement-key p256 > p256")
    for (key, certificate) in [("rsa", "p256"), ("p256", "rsa")] {
      let swap = "jq --argjson c $(jq .endorsementCertificate $1) '.endorsementCertificate = $c' \(key)"
      try bench.refuses("set \(certificate); \(swap) | challenge --account alice", "wrong-certificate")
      try bench.ok("set \(key); \(swap) | challenge --account alice")
    }
  }

  @Test func aCertificateForAnotherPurposeIsRefused() throws {
    let bench = try Bench.made("online")
    try bench.ok(
      """
      openssl x509 -in ek.pem -noout -pubkey > ek.pub
      openssl req -x509 -newkey ec -pkeyopt group:P-256 -nodes -keyout ca.key -out roots.pem -subj /CN=maker
      """)
    func challenge(_ extensions: String) -> String {
      """
      openssl x509 -new -force_pubkey ek.pub -subj /CN=ek -CA roots.pem -CAkey ca.key -extfile <(echo \(extensions)) > c
      request k --endorsement-certificate c | challenge --account alice
      """
    }
    for other in ["basicConstraints=CA:true", "keyUsage=digitalSignature", "extendedKeyUsage=serverAuth"] {
      try bench.refuses(challenge(other), "wrong-certificate")
    }
    try bench.ok(challenge("extendedKeyUsage=2.23.133.8.1"))
  }

  @Test func anEndorsementPasswordIsAskedForAndStaysOffTheBus() throws {
    let bench = try Bench.onItsOwnTPM()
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
