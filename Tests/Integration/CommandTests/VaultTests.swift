import EnclaveTestSupport
import EnclaveTesting
import EnclaveVault
import Foundation
import Testing

struct VaultTests {
  let bench: Workbench
  /// At a low cost of stretching, which the command has no way to ask for.
  var vault: Vault.Blocking {
    let vault = Vault(
      path: bench.folder.file("v"), enclave: bench.tpm.enclave, passphrases: [SecretBytes("one")], workFactor: 4)
    return vault.blocking
  }

  init() throws {
    bench = try Workbench()
    try vault.create()
    try bench.ok("echo one > one; echo two > two; enclave vault put v todo message --passphrase-file one")
  }

  @Test func aConflictIsShownNamedAndSettled() throws {
    try bench.ok("enclave vault unlock v --passphrase-file one; cp -r v w")
    let ids = try ["v", "w"].map { try bench.ok("echo \($0) | enclave vault put \($0) todo --json | jq -j .id") }
    #expect(try bench.ok("cp -rnT w v; enclave vault list v") == "todo\tconflict\n")
    try bench.refuses("enclave vault get v todo", 4, ids[0], ids[1], "--revision")
    #expect(try bench.ok("enclave vault get v todo --revision \(ids[1].uppercased())") == "w\n")
    #expect(try bench.ok("echo both | enclave vault put v todo; enclave vault get v todo") == "both\n")
    #expect(try bench.report("enclave vault history v todo", "[.revisions[].length]") == "[5,2,2,6]")
    try bench.refuses("enclave vault get v todo -o v/plain", 2, "inside the vault")
    try bench.refuses("enclave vault change-passphrase v --new-passphrase-file two", 6, "needs its passphrase")
    let halfCopied = try bench.sh(
      "echo > v/records/\(String(repeating: "0", count: 64)).record; enclave vault get v todo")
    #expect(halfCopied.text == "both\n" && halfCopied.errors.contains("may be out of sight"))
    try bench.refuses("enclave vault lock v; enclave vault list v", 6, "--passphrase-file")
    try bench.refuses("enclave vault list nowhere", 3, "no vault")
  }

  @Test func settingTheDateBackDoesNotDelayTheLock() throws {
    try bench.ok(part("vault-date-set-back.sh"))
  }

  @Test(.needsMounts) func aRebootLocks() throws {
    try bench.ok("enclave vault unlock v --passphrase-file one; enclave vault get v todo")
    let nextBoot = "cat /proc/sys/kernel/random/uuid > id; mount --bind id /proc/sys/kernel/random/boot_id"
    try bench.refuses("unshare -Urm sh -ec '\(nextBoot); enclave vault get v todo'", 6, "passphrase")
  }

  @Test func aMigrationKilledAtEachStepLosesNothing() throws {
    try vault.put(Data("second".utf8), as: "todo")
    try vault.put(Data("other".utf8), as: "other")
    try vault.changePassphrase(to: SecretBytes("two"))
    try bench.ok("enclave vault unlock v --passphrase-file two; cp -r v before")
    try bench.ok(part("vault_migration_killed.py"))
  }

  @Test func getOpensOnlyTheFilesOfItsOwnNote() throws {
    for index in 0..<50 { try vault.put(Data(), as: "note \(index)") }
    let opened = try bench.ok(
      "traced open,openat -o trace enclave vault get v todo --passphrase-file one; grep -o 'notes/[0-9a-f]*' trace | sort -u | wc -l"
    )
    #expect(opened == "hello\n1\n")
  }

  @Test func anotherProgramReadsTheFormat() throws {
    let printed = try bench.ok(part("vault_reader.py"))
    #expect(printed == "b'todo' b'hello\\n'\n")
  }
}
