import EnclaveTestSupport
import EnclaveTesting
import Testing

/// Input that is not what it should be exits 10, and changes nothing.
struct MalformedMessageTests {
  private static let steps: [(command: String, file: String, binary: [String])] = [
    ("challenge --account alice", "k.request", ["endorsementKey", "endorsementCertificate", "attestationKey", "key"]),
    ("respond k", "k.challenge", ["id", "endorsementKey", "credential", "seed"]),
    ("accept", "k.response", ["id", "secret", "signature"]),
  ]

  @Test(arguments: 0..<3) func anEnrollmentMessage(step: Int) throws {
    let (bench, (command, file, binary)) = (try Workbench.enrolling(), Self.steps[step])
    try bench.ok("answer k alice")
    var makers = [
      "true", "echo hello", "echo []", "echo {}", "head -c 200 \(file)", "cat \(file) \(file)",
      "printf '\\xff\\xfe\\0'", "printf '[%.0s' {1..20000}", "cat \(Self.steps[(step + 1) % 3].file)",
      "jq 'del(.version)' \(file)", #"jq '.version = "1"' \#(file)"#, "jq '.version = 0' \(file)",
    ]
    for member in binary {
      for change in ["del(.\(member))", ".\(member) = 1", #".\#(member) = "!""#, ".\(member) |= .[:-8]"] {
        makers.append("jq '\(change)' \(file)")
      }
    }
    for maker in makers { try bench.refuses("\(maker) > bad; \(command) bad", 10) }
    try bench.refuses("jq '.version = 2' \(file) | \(command) --json", 10, "newer-format")
    try bench.refuses(#"jq '.more = "x" * 65536' \#(file) > bad; \#(command) bad --json"#, 10, "input-too-large")
    try bench.refuses("\(command) /dev/zero", 10)
    try bench.ok(#"jq '.more = "x" * 50000' \#(file) | sed 's/$/\r/' | \#(command)"#)
  }

  @Test func aChallengeThatWasChangedOnItsWay() throws {
    let bench = try Workbench.enrolling()
    for kind in ["rsa2048", "p256"] {
      try bench.ok("request k --endorsement-key \(kind) | challenge --account alice > honest")
      for member in ["credential", "seed"] {
        let change = #".\#(member) |= .[:20] + (if .[20:21] == "A" then "B" else "A" end) + .[21:]"#
        try bench.refuses("jq '\(change)' honest | respond k", 10, "challenge")
      }
      try bench.ok("respond k honest | accept")
    }
  }

  @Test func aClaimOfAccessControl() throws {
    let bench = try Workbench.enrolling()
    try bench.ok("enclave key create boot --pcrs 7; request boot > honest; challenge --account alice honest")
    for change in [
      "null", #".user = "iris""#, #".accessible = "never""#, #".password = "no""#, #".user = "passcode""#,
      #".user = "biometry""#, ".pcrs |= .[:-4]", #".pcrs |= "_" + .[1:]"#, #".indices = "AAAA""#,
    ] {
      try bench.refuses("jq '.accessControl |= (\(change))' honest | challenge --account alice", 10)
    }
  }

  @Test func aSignedRequest() throws {
    let bench = try Workbench.enrolling()
    try bench.ok("enrol k alice; sign k > signed")
    for maker in [
      "true", "echo ..", "cut -d. -f1,2 signed", "sed 's/$/.x/' signed", "sed 's/^/!/' signed", "cat signed signed",
      "sed 's/^[^.]*/W10/' signed", "cat k.request",
    ] {
      try bench.refuses("\(maker) > bad; check bad", 10)
    }
    try bench.refuses("check /dev/zero --json", 10, "input-too-large")
    try bench.ok(#"sed 's/$/\r/' signed | check"#)
  }

  @Test func aFileOfRoots() throws {
    let bench = try Workbench.enrolling()
    try bench.ok("request k > k.request; : > empty; enclave key public k > key.pem")
    try bench.ok("openssl x509 -in roots.pem | sed 3d > damaged.pem")
    for roots in ["empty", "message", "key.pem", "damaged.pem", "/dev/zero"] {
      try bench.refuses("verifier challenge --roots \(roots) --account alice k.request", 10)
    }
    try bench.ok(#"sed -i 's/$/\r/; 1i A comment' roots.pem; challenge --account alice k.request"#)
  }
}
