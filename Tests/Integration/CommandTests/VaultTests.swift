import EnclaveTestSupport
import EnclaveTesting
import EnclaveVault
import Foundation
import Testing

struct VaultTests {
  let bench: Workbench
  /// At a low cost of stretching, which the command has no way to ask for.
  var vault: Vault.Blocking {
    var vault = Vault(path: bench.folder.file("v"), enclave: bench.tpm.enclave, passphrases: [SecretBytes("one")])
    vault.workFactor = 4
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
    #expect(try bench.report("vault history v todo", "[.revisions[].length]") == "[5,2,2,6]")
    try bench.refuses("enclave vault get v todo -o v/plain", 2, "inside the vault")
    try bench.refuses("enclave vault change-passphrase v --new-passphrase-file two", 6, "needs its passphrase")
    let halfCopied = try bench.sh(
      "echo > v/records/\(String(repeating: "0", count: 64)).record; enclave vault get v todo")
    #expect(halfCopied.text == "both\n" && halfCopied.errors.contains("may be out of sight"))
    try bench.refuses("enclave vault lock v; enclave vault list v", 6, "--passphrase-file")
    try bench.refuses("enclave vault list nowhere", 3, "no vault")
  }

  @Test func settingTheDateBackDoesNotDelayTheLockAndARebootLocks() throws {
    try bench.ok(
      """
      enclave vault remember v --passphrase-file one --require password --password-file two --auto-lock 1s
      enclave vault unlock v --password-file two; sleep 1.1
      """)
    try bench.refuses("DONT_FAKE_MONOTONIC=1 faketime -f -1y enclave vault get v todo", 6, "password")
    try bench.ok("enclave vault forget v; enclave vault unlock v --passphrase-file one; enclave vault get v todo")
    guard WalletInterruptionTests.canMount else { return }
    let nextBoot = "cat /proc/sys/kernel/random/uuid > id; mount --bind id /proc/sys/kernel/random/boot_id"
    try bench.refuses("unshare -Urm sh -ec '\(nextBoot); enclave vault get v todo'", 6, "passphrase")
  }

  @Test func aMigrationKilledAtEachStepLosesNothing() throws {
    try vault.put(Data("second".utf8), as: "todo")
    try vault.put(Data("other".utf8), as: "other")
    try vault.changePassphrase(to: SecretBytes("two"))
    try bench.ok("enclave vault unlock v --passphrase-file two; cp -r v before")
    try bench.interrupt(
      """
      history = enclave("vault", "history", "v", "todo")
      def finished():
          shutil.rmtree("v")
          shutil.copytree("before", "v")
      for step in kills(lambda: "vault migrate v", at_tpm=False):
          outcomes.add(len(os.listdir("v/records")))
          for _ in range(2):
              assert enclave("vault", "history", "v", "todo") == history
              assert [enclave("vault", "get", "v", name) for name in ("todo", "other")] == [b"second", b"other"]
              ok("vault migrate v")
          assert len([path for path in Path("v").rglob("*") if path.is_file()]) == 4
          finished()
      """)
  }

  @Test func getOpensOnlyTheFilesOfItsOwnNote() throws {
    for index in 0..<50 { try vault.put(Data(), as: "note \(index)") }
    let opened = try bench.ok(
      "strace -f -e trace=open,openat -o trace enclave vault get v todo --passphrase-file one; grep -o 'notes/[0-9a-f]*' trace | sort -u | wc -l"
    )
    #expect(opened == "hello\n1\n")
  }

  /// A reader written from docs/formats.md, on pyca/cryptography.
  @Test func anotherProgramReadsTheFormat() throws {
    let printed = try bench.python(
      """
      import hashlib, hmac
      from cryptography.hazmat.primitives.ciphers.aead import AESGCM
      from cryptography.hazmat.primitives.kdf.hkdf import HKDF
      def derive(key, purpose, salt=None):
          return HKDF(hashes.SHA256(), 32, salt, b"enclave-vault " + purpose).derive(key)
      def split(path, label):
          data = path.read_bytes()
          assert hashlib.sha256(data).hexdigest() == path.stem and data.startswith(label + b"\\0\\1")
          at = len(label) + 6
          end, fields = at + int.from_bytes(data[at - 4:at], "big"), {}
          while at < end:
              length = int.from_bytes(data[at + 1:at + 3], "big")
              fields[data[at]], at = data[at + 3:at + 3 + length], at + 3 + length
          return fields, data[:end], data[end:]
      fields, heading, rest = split(next(Path("v/records").iterdir()), b"enclave-vault-record")
      stretched = hashlib.scrypt(b"one", salt=fields[3], n=1 << int.from_bytes(fields[4], "big"), r=8, p=1, dklen=32)
      assert hmac.digest(derive(stretched, b"check"), heading + rest[:-32], "sha256") == rest[-32:]
      key = derive(stretched, b"key")
      folder = Path("v/notes") / hmac.digest(derive(key, b"note"), b"todo", "sha256").hex()
      fields, heading, rest = split(next(folder.iterdir()), b"enclave-vault-revision")
      at = int.from_bytes(fields[7], "big") + 16
      def decrypt(purpose, sealed):
          return AESGCM(derive(key, purpose, fields[6])).decrypt(bytes(12), sealed, heading)
      print(decrypt(b"name", rest[:at])[8:], decrypt(b"body", rest[at:]))
      """)
    #expect(printed == "b'todo' b'hello\\n'\n")
  }
}
