import EnclaveTestSupport
import EnclaveTesting
import Testing

/// The rules of `key create`, how they are shown, and what they cost.
struct RuleTests {
  @Test func rulesThatMakeNoSenseAreRefusedBeforeTheTPM() throws {
    let bench = try Workbench()
    bench.tpm.kill()
    for (flags, words) in [
      ("--require pin", "--require must be none, passcode"), ("--require passcode,", "--require must be"),
      ("--require none,passcode", "no other rule"), ("--require user-presence,passcode", "but password"),
      ("--require biometry,biometry-current-set", "not both"), ("--any", "--any needs"),
      ("--require passcode,password --any", "--any needs"), ("--accessible never", "when-unlocked"),
      ("--pcrs 24", "0 to 23"), ("--pcrs 7,,11", "0 to 23"), ("--pcrs=-1", "0 to 23"),
      ("--require passcode --password-file message", "--require password"),
    ] {
      try bench.refuses("enclave key create k \(flags)", 2, words)
    }
  }

  @Test func biometryNeedsAService() throws {
    let bench = try Workbench.withPasscode()
    for rules in ["biometry", "biometry-current-set", "passcode,biometry", "passcode,biometry --any"] {
      try bench.refuses("enclave key create k --require \(rules)", 8, "presence service")
    }
  }

  @Test func aKeySaysWhatItNeeds() throws {
    let bench = try Workbench.withPasscode()
    let rules = "--require 'Password, passcode' --accessible when-passcode-set --pcrs 11+7 --password-file new"
    try bench.ok("enclave key create all \(rules); enclave key create presence --require user-presence")
    #expect(
      try bench.report("enclave key show all", "[(.require | sort), .any, .accessible, .pcrs, .earlierPasscode]")
        == #"[["passcode","password"],false,"when-passcode-set",[7,11],false]"#)
    try bench.signs("all", "--passcode-file right --password-file new")
    try bench.refuses("enclave sign -k all message --passcode-file right", 6, "password")
    try bench.ok("enclave key create all \(rules) --if-missing")
    try bench.refuses("enclave key create all --require passcode --if-missing", 4, "all")
    bench.tpm.kill()
    #expect(
      try bench.ok("enclave key list | awk '{ print $1, $3 }'") == """
        all passcode,password,when-passcode-set,pcrs:7+11
        each passcode
        first after-first-unlock
        plain none
        presence user-presence
        unlocked when-unlocked

        """)
    #expect(try bench.ok("enclave key list | grep 'passcode only' | cut -d' ' -f1") == "presence\n")
    for (key, words) in [
      ("all", "the passcode, and also its password, at every use"), ("all", "PCRs 7 and 11"), ("plain", "nothing"),
      ("presence", "only the passcode will do"), ("first", "since the last reboot"), ("unlocked", "is unlocked"),
    ] {
      #expect(try bench.ok("enclave key show \(key)").contains(words))
    }
  }

  @Test func aChangedPCRIsNamed() throws {
    let bench = try Workbench.withPasscode()
    try bench.ok("enclave key create boot --pcrs 7,11 2>&1 | has 'PCR 11 is extended by systemd'")
    try bench.ok("enclave key create both --pcrs 11 --require passcode")
    try bench.tpm.extendPCR(8, with: [1])
    try bench.signs("boot")
    try bench.tpm.extendPCR(11, with: [1])
    for key in ["boot", "both"] {
      try bench.refuses("enclave sign -k \(key) message --passcode-file right", 12, "PCR", "11")
    }
    #expect(try bench.triesSpent() == 0)
    try bench.tpm.reboot()
    try bench.signs("boot")
  }

  @Test func coldOperationsStayWithinTheirCountOfTPMCommands() throws {
    let bench = try Workbench.withPasscode()
    try bench.ok(
      "enclave key create own --require password --password-file new; enclave key create user --require user-presence")
    for (key, most) in [("own", 6), ("unlocked", 8), ("first", 8), ("each", 9), ("user", 10)] {
      try bench.ok("enclave encrypt -k \(key) message > box")
      for command in ["sign message", "decrypt box"] {
        let log = try bench.tpm.recordBus {
          try bench.ok("enclave \(command) -k \(key) --passcode-file right --password-file new")
        }
        #expect((4...most).contains(log.commands.count), "\(command) -k \(key)")
      }
    }
  }
}
