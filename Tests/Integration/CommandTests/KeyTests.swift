import EnclaveTestSupport
import EnclaveTesting
import Testing

struct KeyTests {
  @Test func aKeysLife() throws {
    let bench = try Workbench()
    #expect(try bench.ok("enclave key list; enclave key list --json") == "[]\n")
    #expect(try bench.ok("enclave key create a@b --require none 2>&1") == "")
    let before = try bench.ok("enclave key public a@b")
    try bench.refuses("enclave key create a@b", 4, "a@b")
    try bench.refuses("enclave key create a@b --if-missing --usage sign", 4, "a@b")
    try bench.refuses("enclave key delete a@b", 2, "cannot be undone", "--yes")
    try bench.refuses("yes | enclave key delete a@b", 2, "--yes")
    #expect(try bench.ok("enclave key create a@b --if-missing; enclave key public a@b") == before)
    #expect(try bench.ok("enclave key delete a@b --yes 2>&1; enclave key list") == "")
    for command in ["key delete a@b --yes", "key show a@b", "sign -k a@b"] {
      try bench.refuses("enclave \(command)", 3, "a@b")
    }
  }

  @Test func aKeyIsFixedToItsTPM() throws {
    let bench = try Workbench(keys: "k")
    try bench.ok("enclave encrypt -k k message -o box")
    let other = try Workbench(keys: "other")
    try bench.refuses("enclave sign -k k message --tpm \(other.tpm.tcti)", 9, "another TPM")
    try bench.tpm.clear()
    try bench.refuses("enclave sign -k k message", 9, "cleared")
    try bench.ok("enclave key create new")
    try bench.refuses("enclave decrypt -k k box", 9, "cleared")
  }

  @Test func usageIsEnforcedBeforeInputIsRead() throws {
    let bench = try Workbench()
    try bench.ok("enclave key create s --usage sign; enclave key create a --usage AGREE; enclave sign -k s message")
    #expect(try bench.ok("enclave encrypt -k a message | enclave decrypt -k a") == "hello\n")
    // /dev/zero never ends.
    try bench.refuses("enclave sign -k a /dev/zero", 2, "sign")
    try bench.refuses("enclave encrypt -k s /dev/zero", 2, "decrypt")
    try bench.refuses("enclave decrypt -k s /dev/zero", 2, "decrypt")
    try bench.refuses("enclave sign -k missing /dev/zero", 3, "missing")
    try bench.refuses("enclave verify -k missing --signature message /dev/zero", 3, "missing")
  }

  @Test func aPasswordThatWouldBeIgnoredIsRefused() throws {
    let bench = try Workbench()
    try bench.refuses("enclave key create k --password-file message", 2, "password")
    try bench.refuses("enclave key create k --passcode-file message", 2, "Add --require passcode")
    #expect(try bench.ok("enclave key list") == "")
  }

  @Test func theOwnerPasswordComesFromAFile() throws {
    let bench = try Workbench()
    try bench.ok("tpm2_changeauth -c owner hello")
    #expect(try bench.ok("enclave status").contains(/Owner password: +set/))
    try bench.refuses("enclave key create k", 6, "owner")
    try bench.ok("enclave key create k --owner-password-file /dev/fd/3 3< message; enclave sign -k k message")
  }

  @Test func weakerKeysAreLabelled() throws {
    let bench = try Workbench(keys: "made")
    try bench.tpm.importKey(name: "imported", scalar: [UInt8](repeating: 7, count: 32))
    let rows = try bench.ok("enclave key list").split(separator: "\n")
    #expect(rows.map { $0.contains("software") } == [true, true])
    #expect(rows.map { $0.contains("not generated in the TPM") } == [true, false])
    let shown = try bench.ok("enclave key show imported")
    #expect(shown.contains("software TPM") && shown.contains("not generated in the TPM"))
    try bench.ok(part("labels_in_json.py"))
  }

  @Test func aNameCannotLeaveTheStore() throws {
    let bench = try Workbench(keys: "k")
    try bench.ok("cp \(bench.keyFile("k")) \"$ENCLAVE_HOME/x.pem\"")
    for name in ["../x", "a/b", ".hidden", "'a b'", "é", String(repeating: "n", count: 129)] {
      try bench.refuses("enclave key create \(name)", 2, "name")
    }
    for command in ["key delete ../x --yes", "key show ../x", "sign -k ../x message", "key adopt ../x message"] {
      try bench.refuses("enclave \(command)", 2, "name")
    }
    try bench.ok("test -f \"$ENCLAVE_HOME/x.pem\"")
  }
}
