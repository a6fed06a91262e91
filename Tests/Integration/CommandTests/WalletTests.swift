import EnclaveTestSupport
import EnclaveTesting
import Testing

struct WalletTests {
  @Test func nothingIsChosenInSilence() throws {
    let bench = try Workbench()
    try bench.refuses("enclave wallet create w message", 2, "--recovery-out", "--recovery-recipient", "--no-recovery")
    try bench.refuses("enclave wallet create w message --no-recovery --recovery-out r", 2, "cannot be used together")
    try bench.refuses("enclave wallet create w message --recovery-out r", 12, "passcode set", "--require none")
    #expect(try bench.ok("ls") == "message\n")
    let empty = try bench.sh("enclave wallet create w --require none --no-recovery")
    #expect(empty.status == 0 && empty.errors.contains("The wallet is empty."))
  }

  @Test func anEmptyUpdateErasesNothing() throws {
    let bench = try Workbench.withWallet()
    try bench.refuses("cp w before; true | enclave wallet update w", 10, "empty", "--allow-empty")
    try bench.refuses("enclave wallet update w ./w", 2, "the wallet itself")
    try bench.ok("cmp w before; enclave wallet update w message; age -d -i recovery w | cmp - message")
    #expect(try bench.ok("enclave wallet update w --allow-empty; enclave wallet open w") == "")
  }

  @Test func showNeedsNoTPMAndVouchesForNothing() throws {
    let bench = try Workbench.withWallet(passcode: true)
    bench.tpm.kill()
    let text = try bench.ok("enclave wallet show w")
    let thumbprint = try bench.report("enclave wallet show w", ".thumbprint")
    for words in [thumbprint, "the passcode, at every use", "software TPM", "37 bytes", "none of it is authenticated"] {
      #expect(text.contains(words), "\(text)")
    }
    #expect(
      try bench.report(
        "enclave wallet show w", "[.require, .software, .recoveryKey, .armored, .length, .authenticated]")
        == #"[["user-presence"],true,true,false,37,false]"#)
  }

  @Test func everyCommandThatOpensAWalletCanExpectItsKey() throws {
    let bench = try Workbench.withWallet()
    let expected = "--expect-key=" + (try bench.report("enclave wallet show w", ".thumbprint"))
    try bench.ok("enclave wallet update w seed \(expected); enclave wallet rekey w \(expected); cp w before")
    for command in ["open w", "update w message", "rekey w", "backup w -o b --backup-password-file words"] {
      try bench.refuses("enclave wallet \(command) \(expected)", 1, "has the device key")
    }
    try bench.refuses("enclave wallet open w --expect-key abc", 2, "43 characters")
    try bench.ok("cmp w before; [ ! -e b ]")
  }

  @Test func rekeyKeepsWhatItIsNotToldToChange() throws {
    let bench = try Workbench.withWallet(passcode: true)
    func rekey(_ flags: String) throws -> String {
      try bench.report(
        "enclave wallet rekey w --passcode-file right \(flags)", "[.require, .pcrs, .recoveryKey, .armored]")
    }
    #expect(try rekey("--require password --password-file words --pcrs 7") == #"[["password"],[7],true,false]"#)
    #expect(try rekey("--password-file words --armor --accessible always") == #"[["password"],[7],true,true]"#)
    try bench.ok("age -d -i recovery w | cmp - seed")
    #expect(try rekey("--password-file words --require none --pcrs none --recovery-out next") == "[[],[],true,true]")
    try bench.ok("age -d -i next w | cmp - seed")
    try bench.refuses("enclave wallet check w --recovery-file recovery", 1, "not this file's")
    #expect(try rekey("--no-recovery") == "[[],[],false,true]")
    try bench.refuses("enclave wallet check w --recovery-file next", 1, "no recovery key")
    try bench.ok("enclave wallet open w | cmp - seed")
  }
}
