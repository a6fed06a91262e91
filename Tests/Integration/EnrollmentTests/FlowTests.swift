import EnclaveTestSupport
import EnclaveTesting
import Testing

/// Enrollment and signed requests when all is well, checked by programs that are not ours.
struct FlowTests {
  @Test func bothKindsOfEndorsementKeyEnrolAndLeaveNothingInTheTPM() throws {
    let bench = try Bench.onItsOwnTPM()
    let persistent = try bench.tpm.handles("persistent")
    for (kind, algorithm, bareKey) in [
      ("rsa2048", "rsa", "tail -c 261 der | head -c 256"), ("p256", "ecc", "tail -c 65 der"),
    ] {
      for step in [
        "enclave key create \(kind)", "request \(kind) --endorsement-key \(kind) | challenge --account \(kind) > c",
        "respond \(kind) c | accept --json > enrolled", "sign \(kind) | check | cmp - message",
      ] {
        try bench.ok(step)
        #expect(try bench.tpm.leftovers() == [], "\(step)")
      }
      try bench.ok(
        """
        tpm2_createek -G \(algorithm) -c ek; tpm2_flushcontext -t; tpm2_readpublic -c ek -f der -o der; tpm2_flushcontext -t
        test $(jq -r .endorsementKey enrolled) = $(\(bareKey) | sha256sum | cut -c-64)
        test "$(jq -r .publicKey enrolled)" = "$(enclave key public \(kind))"
        """)
    }
    #expect(try bench.tpm.handles("persistent") == persistent)
    #expect(try bench.ok("ls home/attestation | wc -l") == "1\n")
    try bench.ok("test $(request k | jq .endorsementKey) = $(request k --endorsement-key p256 | jq .endorsementKey)")
  }

  @Test func tpm2ToolsActivatesOurCredential() throws {
    let bench = try Bench.onItsOwnTPM()
    for (kind, algorithm) in [("rsa2048", "rsa"), ("p256", "ecc")] {
      let script = """
        member() { jq -r ".$1 | . + \\"===\\"[:(4 - length % 4) % 4]" $2 | basenc -d --base64url; }
        tool() { tpm2_"$@" > /dev/null; tpm2_flushcontext -t; }
        tool createek -G \(algorithm) -c ek
        tool createak -C ek -G ecc -g sha256 -s ecdsa -c ak -u ak.pub
        tpm2_flushcontext -l
        request k --endorsement-key \(kind) > ours
        jq --arg ak $(basenc -w0 --base64url ak.pub | tr -d =) '.attestationKey = $ak' ours | challenge --account a > c
        { printf '\\xba\\xdc\\xc0\\xde\\0\\0\\0\\1'; member credential c; member seed c; } > blob
        tpm2_startauthsession --policy-session -S session; tpm2_policysecret -S session -c e > /dev/null
        tool activatecredential -c ak -C ek -i blob -o secret -P session:session
        tpm2_flushcontext session
        challenge --account a ours | respond k | jq --argjson id $(jq .id c) '.id = $id' > guessed
        jq --arg secret $(basenc -w0 --base64url secret | tr -d =) '.secret = $secret' guessed > activated
        """
      try bench.ok(script)
      // The certification is by another attestation key, which the verifier sees only once the secret is right.
      try bench.refuses("accept guessed", "wrong-tpm")
      try bench.refuses("accept activated", "bad-certification")
    }
  }

  @Test func pyJWTVerifiesASignedRequest() throws {
    let bench = try Bench()
    try bench.ok("tokens alice 1; enrol k alice; enclave key public k > k.pub; sign k --otp-file alice.1 > signed")
    try bench.ok(
      """
      peer signed_requests verify signed k.pub > seen
      check --json --require-otp signed > checked
      jq -e --rawfile id k.id --rawfile otp alice.1 --slurpfile checked checked \
        '.kid + "\\n" == $id and .otp + "\\n" == $otp and .jti == $checked[0].request and .kid == $checked[0].enrollment' seen
      """)
    #expect(
      try bench.ok("jq -cj '[.alg, .typ, .version, .aud, .payload]' seen")
        == #"["ES256","enclave-request+jws",1,"https://bank.example","pay 10\n"]"#)
    #expect(try bench.ok("jq -cj '[.account, .otp, .payload]' checked") == #"["alice",true,"cGF5IDEwCg=="]"#)
  }

  @Test func anyPayloadUpToTheLimitComesBackAsItWent() throws {
    let bench = try Bench()
    try bench.ok("enrol k alice")
    for size in [0, 1, 16 << 20] {
      try bench.ok("head -c \(size) /dev/urandom > message; sign k | check | cmp - message")
    }
    try bench.refuses("echo >> message; sign k", 10)
  }

  @Test func aResponseOutlivesARebootAndAnotherRequest() throws {
    let bench = try Bench.made("zero-padded")
    try bench.ok("request k | challenge --account alice > c; enclave key create other; request other")
    try bench.tpm.reboot()
    try bench.refuses("respond other c", 2)
    try bench.ok("respond k c | accept")
  }

  @Test func aKeyWhoseParentWasEvictedEnrols() throws {
    let bench = try Bench.made("zero-padded")
    let evict = "tpm2_evictcontrol -c 0x81000001"
    try bench.ok("\(evict); request k | challenge --account alice > c; \(evict); respond k c | accept")
    #expect(try bench.tpm.leftovers() == [])
  }

  @Test func aKeyFromAnotherToolEnrols() throws {
    let bench = try Bench.made("zero-padded")
    try bench.ok(
      """
      openssl genpkey -provider tpm2 -algorithm EC -pkeyopt group:P-256 -out theirs.pem
      enclave key adopt theirs theirs.pem; enrol theirs alice; sign theirs | check | cmp - message
      """)
  }
}
