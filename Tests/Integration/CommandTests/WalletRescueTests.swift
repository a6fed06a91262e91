import EnclaveTestSupport
import EnclaveTesting
import Testing

/// Rescue on another TPM, and by and from other programs. A password costs half a second, so few are tried.
struct WalletRescueTests {
  @Test func anotherTPMRefusesAWalletAndRescuesIt() throws {
    let bench = try Workbench.withWallet(passcode: true)
    try bench.ok("enclave wallet backup w -o b --backup-password-file words --passcode-file right")
    let opened = try bench.converse("age -d -o out b; cmp out seed", ("passphrase", "six or more words\n"))
    #expect(opened.status == 0, "\(opened)")

    let other = try bench.secondMachine(taking: "w b seed recovery words right")
    try other.refuses("enclave wallet open w --passcode-file right", 9, "wallet restore")
    try other.refuses("enclave wallet restore w new --recovery-file recovery", 12, "passcode set", "--require none")
    try other.refuses("enclave wallet restore b new --backup-password-file words", 2, "--no-recovery")
    try other.refuses("enclave wallet check b --backup-password-file right", 5, "password", "wrong")
    try other.refuses("enclave wallet check b --recovery-file recovery", 2, "--backup-password-file")
    try other.refuses("enclave wallet check w", 6, "--recovery-file")
    try other.ok(part("wallet-rescue.sh"))
  }

  @Test func restoresWhatAgeWroteWithAPassphrase() throws {
    let bench = try Workbench()
    let restored = try bench.converse(
      "age -p -o b message; enclave wallet restore b new --require none --no-recovery",
      ("Enter passphrase", "rye\n"), ("Confirm passphrase", "rye\n"), ("Backup password: ", "rye\r"))
    #expect(restored.status == 0, "\(restored)")
    try bench.ok("enclave wallet open new | cmp - message")
  }

  @Test func restoresAVivoPayBackup() throws {
    let bench = try Workbench()
    try bench.ok(part("vivopay_backup.py"))
    let restore = "enclave wallet restore b w --require none --no-recovery --backup-password-file"
    try bench.refuses("\(restore) message --from vivopay", 5, "wrong")
    try bench.refuses("\(restore) words", 10)
    try bench.refuses("\(restore) words --from other", 2, "vivopay")
    try bench.ok("\(restore) words --from VivoPay; enclave wallet open w | cmp - message")
    #expect(try bench.report("enclave wallet check b --from vivopay --backup-password-file words", ".length") == "6")
  }

  @Test func aRecoveryFileIsReadInAnyOrdinaryFormWithNoTPM() throws {
    let bench = try Workbench()
    try bench.ok(
      "age-keygen -o key; enclave wallet create w message --require none --recovery-recipient $(age-keygen -y key)")
    bench.tpm.kill()
    for form in [
      "cat key", #"sed 's/$/\r/' key"#, #"printf '\xef\xbb\xbf'; cat key"#, "echo; sed G key", "tr A-Z a-z < key",
      #"tail -1 key | tr -d '\n'"#, "age-keygen 2> /dev/null; cat key", "iconv -t UTF-16 key",
    ] {
      let result = try bench.sh("enclave wallet check w --recovery-file <(\(form))")
      #expect(result.status == 0 && result.output.isEmpty && result.errors.isEmpty, "\(form): \(result.errors)")
    }
    let typo = try bench.sh(
      "sed -E '$ { s/Q$/P/; t; s/.$/Q/ }' key > mistyped; enclave wallet check w --recovery-file mistyped")
    #expect(typo.status == 10 && typo.errors.contains("typo"), "\(typo.errors)")
    #expect(!typo.errors.contains(try bench.ok("tail -1 key | cut -c 20-40").dropLast()))
    try bench.refuses("enclave wallet check w --recovery-file <(age-keygen)", 1, "not this file's")
    try bench.refuses("head -c -1 w | enclave wallet check - --recovery-file key", 1)
  }

  /// The headers never end, so only a limit can stop the reading.
  @Test(arguments: [("echo '-> x'; yes $(printf %064d 0)", "1 MiB"), (#"yes -- $'-> x\n'"#, "stanzas")])
  func anOversizedHeaderIsRefused(endless: String, limit: String) throws {
    let bench = try Workbench()
    for command in ["open", "show", "check"] {
      try bench.refuses("enclave wallet \(command) <(echo age-encryption.org/v1; \(endless))", 10, limit)
    }
  }
}
