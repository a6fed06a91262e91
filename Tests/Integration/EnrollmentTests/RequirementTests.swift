import EnclaveTestSupport
import EnclaveTesting
import Testing

/// Keys under every access control enrol, and `accept --require` holds only for what no branch can avoid.
struct RequirementTests {
  private static let rules = ["passcode", "user-presence", "biometry", "biometry-current-set", "password"]

  private func benchWithPasscode() throws -> (Workbench, ScriptedPresence) {
    let bench = try Workbench.made("zero-padded")
    let presence = try bench.tpm.startPresence()
    try bench.ok("echo sesame > code; echo barley > word; enclave passcode set --passcode-file code")
    return (bench, presence)
  }

  private func answer(_ flags: String, as key: String, on bench: Workbench) throws {
    try bench.ok(part("answer-with-rules.sh", key, flags))
  }

  @Test func aRequirementHoldsOnlyIfEveryBranchDemandsIt() throws {
    let (bench, _) = try benchWithPasscode()
    let table: [(flags: String, met: [String])] = [
      ("none", []),
      ("password", ["password"]),
      ("passcode", ["passcode", "user-presence"]),
      ("user-presence", ["user-presence"]),
      ("biometry", ["user-presence", "biometry"]),
      ("biometry-current-set", ["user-presence", "biometry", "biometry-current-set"]),
      ("passcode,biometry", ["passcode", "user-presence", "biometry"]),
      ("passcode,biometry-current-set", ["passcode", "user-presence", "biometry", "biometry-current-set"]),
      ("passcode,biometry --any", ["user-presence"]),
      ("passcode,biometry-current-set --any", ["user-presence"]),
      ("passcode,biometry,password --any --accessible when-unlocked --pcrs 7", ["user-presence", "password"]),
      ("passcode,biometry-current-set,password --accessible after-first-unlock --pcrs 0,23", Self.rules),
    ]
    for (number, (flags, met)) in table.enumerated() {
      try answer("--require \(flags)", as: "key\(number)", on: bench)
      for rule in Self.rules where !met.contains(rule) {
        try bench.refuses("accept response --require \((met + [rule]).joined(separator: ","))", "requirement-not-met")
      }
      let require = met.isEmpty ? "" : "--require \(met.joined(separator: ","))"
      let stated = try bench.report("accept response \(require)", #".requires | sort | join(" ")"#)
      #expect(stated == met.sorted().joined(separator: " "), "\(flags)")
    }
    #expect(try bench.tpm.leftovers() == [])
  }

  @Test func lockClassesAndPCRsAreProvedAndReported() throws {
    let (bench, _) = try benchWithPasscode()
    for (key, flags, expected) in [
      ("first", "--accessible after-first-unlock", #"["after-first-unlock",[],[]]"#),
      ("unlocked", "--accessible when-unlocked", #"["when-unlocked",[],[]]"#),
      ("set", "--accessible when-passcode-set", #"["when-passcode-set",[],[]]"#),
      ("boot", "--pcrs 11,7", #"["always",[7,11],[]]"#),
    ] {
      try answer(flags, as: key, on: bench)
      #expect(try bench.report("accept response", "[.accessible, .pcrs, .requires]") == expected)
      try bench.ok("sign \(key) | check")
    }
  }

  @Test func aClaimOfOtherRulesIsSeenThrough() throws {
    let (bench, _) = try benchWithPasscode()
    for (number, (flags, claim, reason)) in [
      ("--require passcode,biometry --any", #".user = "passcode-and-biometry""#, "policy-mismatch"),
      ("--require passcode,biometry --any", #".user = "biometry""#, "policy-mismatch"),
      ("--require user-presence", #".user = "biometry""#, "policy-mismatch"),
      ("--accessible when-unlocked", #".user = "passcode""#, "policy-mismatch"),
      ("--accessible after-first-unlock", #".accessible = "when-unlocked""#, "policy-mismatch"),
      ("--require none", ".password = true", "policy-bypass"),
    ].enumerated() {
      try bench.ok("enclave key create key\(number) \(flags); request key\(number) > honest")
      try bench.refuses("jq '.accessControl |= (\(claim))' honest | challenge --account alice", reason)
      try bench.ok("jq . honest | challenge --account alice")
    }
  }

  @Test func respondingAuthenticatesAsSigningDoes() throws {
    let (bench, presence) = try benchWithPasscode()
    try bench.ok(part("challenge-each-kind.sh"))
    #expect(presence.prompts.isEmpty)
    try bench.refuses("respond each each.challenge", 6, "passcode")
    try bench.refuses("respond each each.challenge --passcode-file word", 5, "passcode")
    try bench.refuses("respond own own.challenge", 6, "password")
    presence.enqueue(.refuse)
    try bench.refuses("respond finger finger.challenge", 5)
    try bench.ok("respond finger finger.challenge | accept --require biometry")
    #expect(presence.prompts.count == 2)
    try bench.tpm.extendPCR(11, with: [1])
    try bench.refuses("respond boot boot.challenge", 12, "PCR")
    #expect(try bench.tpm.leftovers() == [])
  }
}
