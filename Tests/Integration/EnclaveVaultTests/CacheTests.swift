import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import EnclaveThrowaway
import EnclaveVault
import Foundation
import Testing

struct CacheTests {
  let machine: Machine

  init() throws { machine = try Machine.withVault() }

  @Test func aRememberedVaultOpensHereUnderItsRulesAndNowhereElse() async throws {
    let user = AuthenticationContext(credentials: .fixed(passcode: SecretBytes("right")))
    try await machine.tpm.enclave.setPasscode(context: user)
    #expect(try machine.added { try machine.vault("one").blocking.remember() }.isEmpty)
    expectError(.authenticationRequired, "takes the passcode") { try machine.get("a") }
    #expect(try await machine.vault(context: user).get("a") == Data("first a".utf8))

    let other = try machine.copy()
    _ = try run(["cp", "-r", machine.tpm.home + "/vaults", other.tpm.home]).succeeded()
    expectError(.wrongTPM, "passphrase still opens") { try other.vault(context: user).blocking.get("a") }
    #expect(try other.get("a", "one") == "first a")

    #expect(try machine.vault().forget())
    expectError(.authenticationRequired, "Hint: a number") { try machine.vault(context: user).blocking.get("a") }
  }

  @Test func anUnlockEndsWithLockOrItsSealedTime() throws {
    #expect(try machine.vault("one").blocking.unlock() == .seconds(300))
    #expect(try machine.get("a") == "first a")
    expectError(.authenticationRequired, "passphrase") { try machine.vault().blocking.unlock() }
    try machine.vault().lock()
    expectError(.authenticationRequired, "passphrase") { try machine.get("a") }

    try machine.vault("one").blocking.remember(accessControl: .privateKeyUsage, autoLock: .milliseconds(200))
    #expect(try machine.vault().blocking.unlock() == .milliseconds(200))
    machine.tpm.kill()
    Deadline(after: .milliseconds(250)).sleep()
    expectError(.unavailable, "TPM") { try machine.get("a") }
  }

  @Test func theAutoLockTimeCannotBeLengthened() throws {
    try machine.vault("one").blocking.remember(accessControl: .privateKeyUsage, autoLock: .milliseconds(200))
    let name = try #require(Files.list(machine.tpm.home + "/vaults").first)
    let url = URL(filePath: "\(machine.tpm.home)/vaults/\(name)")
    let field: [UInt8] = [2, 0, 8, 0, 0, 0, 0]
    try Data(contentsOf: url).replacing(field + [0, 0, 0, 200], with: field + [1, 0, 0, 200]).write(to: url)
    expectError(.verificationFailed, "has been changed") { try machine.vault().blocking.unlock() }
    expectError(.verificationFailed, "has been changed") { try machine.vault("one").blocking.unlock() }
  }

  @Test func aMachineThatHasSeenAChangeNeverWritesUnderTheOldPassphrase() throws {
    try machine.vault("one").blocking.remember(accessControl: .privateKeyUsage)
    try machine.vault().blocking.unlock()
    let (other, thief) = (try machine.copy(), try machine.copy())
    try other.change("one", to: "two")
    try machine.receive(from: other)
    expectError(.authenticationRequired, "new passphrase") { try machine.put("secret", "a") }
    expectError(.authenticationFailed, "replaced") { try machine.put("secret", "a", "one") }
    try machine.put("second a", "a", "two")
    // Each cache now works alone.
    machine.tpm.kill()
    try machine.put("third a", "a")
    try machine.tpm.cutPower()
    try machine.vault().lock()
    try machine.put("new", "c")
    #expect(try Files.list(machine.tpm.home + "/vaults").count == 1)

    // The thief keeps the old record, and takes only the notes.
    func stolen() throws -> [String: [String]] {
      _ = try run(["sh", "-c", "rm -r notes; cp -r '\(machine.path)/notes' ."], directory: thief.path).succeeded()
      return try thief.state("one")
    }
    #expect(try stolen() == ["a": ["first a"], "b": ["first b"]])
    try machine.vault().blocking.migrate()
    #expect(try stolen() == [:])
    #expect(try machine.files(".record").count == 1)
    #expect(try machine.state("two") == ["a": ["third a"], "b": ["first b"], "c": ["new"]])
  }

  @Test func noNameNoteOrPassphraseIsOnTheDisk() throws {
    try machine.change("one", to: "zebra crossing")
    try machine.put("zebra contents", "zebra name", "zebra crossing")
    try machine.vault("zebra crossing").blocking.remember(accessControl: .privateKeyUsage)
    try machine.vault().blocking.unlock()
    let places = [machine.path, machine.tpm.home, machine.tpm.simulator.runtimeDirectory]
    #expect(try run(["grep", "-r", "zebra"] + places).status == 1)
    #expect(try run(["grep", "-r", "a number"] + places).status == 0, "the hint is in clear")
  }

  @Test func threeWrongPassphrasesBlockEntryForAWhile() throws {
    for _ in 0..<3 { expectError(.authenticationFailed, "wrong") { try machine.get("a", "guess") } }
    let blocked = try machine.tpm.enclave(
      "vault", "get", machine.path, "a", "--passphrase-file", "-", input: Data("one".utf8))
    #expect(blocked.status == 7 && blocked.errors.contains("Wait"))
    #expect(eventually { (try? machine.get("a", "one")) == "first a" })
  }

  @Test func limitsAreRefusedByName() throws {
    let vault = machine.vault("one").blocking
    expectError(.inputTooLarge, "64 MiB") { try vault.put(Data(count: 64 << 20 + 1), as: "big") }
    expectError(.inputTooLarge, "1024 bytes") { try vault.put(Data(), as: String(repeating: "n", count: 1025)) }
    expectError(.invalidArgument, "empty") { try vault.put(Data(), as: "") }
    expectError(.alreadyExists, "left alone") { try vault.create() }
    expectError(.malformedInput, "empty") { try machine.change("one", to: "") }
    for length in [0, 64 << 20] {
      try vault.put(Data(count: length), as: "../a/b\n")
      #expect(try vault.get("../a/b\n") == Data(count: length))
    }
  }
}
