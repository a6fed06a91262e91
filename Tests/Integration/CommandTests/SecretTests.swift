import EnclaveTestSupport
import Testing

struct SecretTests {
  let ci = "--service api --account ci"

  @Test func setKeepsRulesUnlessGivenNewOnes() throws {
    let bench = try Workbench.withPasscode()
    func listed() throws -> String {
      try bench.report("enclave secret list", ".[] | [.label, .require, .thisDeviceOnly]")
    }
    try bench.ok("printf 'a\\0b\\n' > v; enclave secret set \(ci) --require passcode --label 'My \"token\"' < v")
    try bench.ok("enclave secret set \(ci) --this-device-only < v; enclave secret set \(ci) < v")
    #expect(try listed() == #"["My \"token\"",["passcode"],true]"#)
    try bench.refuses("enclave secret get \(ci)", 6, "api/ci")
    try bench.ok("enclave secret get \(ci) --passcode-file right --require passcode | cmp - v")
    try bench.refuses("enclave secret set \(ci) < /dev/null", 10, "--allow-empty")
    try bench.refuses("head -c 1048577 /dev/zero > big; enclave secret set \(ci) < big", 10, "1 MiB")
    try bench.ok("enclave secret set \(ci) --require none < v; enclave secret get \(ci) | cmp - v")
    try bench.refuses("enclave secret get \(ci) --require passcode", 1, "other rules")
    #expect(try listed() == #"["My \"token\"",[],true]"#)
    try bench.refuses(
      "enclave secret set \(ci) --require passcode < v; enclave passcode remove", 2, "api/ci", "secret export")
    try bench.ok("enclave passcode remove --yes")
    #expect(try bench.ok("enclave secret list").contains("lost with its passcode"))
    try bench.refuses("enclave secret get \(ci)", 12, "removed")
  }

  @Test func anExportToATerminalIsRefusedWithoutNamingAFlagThatItLacks() throws {
    let shown = try Workbench().onTerminal("enclave secret export -o -")
    #expect(shown.status == 2 && shown.text.contains("is binary") && !shown.text.contains("--armor"), "\(shown)")
  }
}
