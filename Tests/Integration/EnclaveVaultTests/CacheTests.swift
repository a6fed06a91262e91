import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import EnclaveThrowaway
import EnclaveVault
import Foundation
import Testing

struct CacheTests {
  let replica: Replica

  init() throws { replica = try Replica.withVault() }

  @Test func aRememberedVaultOpensHereUnderItsRulesAndNowhereElse() async throws {
    let user = AuthenticationContext(credentials: .fixed(passcode: SecretBytes("right")))
    try await replica.tpm.enclave.setPasscode(context: user)
    #expect(try replica.added { try replica.vault("one").blocking.remember() }.isEmpty)
    expectError(.authenticationRequired, "takes the passcode") { try replica.get("a") }
    #expect(try await replica.vault(context: user).get("a") == Data("first a".utf8))

    let other = try replica.copy()
    _ = try run(["cp", "-r", replica.tpm.home + "/vaults", other.tpm.home]).succeeded()
    expectError(.wrongTPM, "passphrase still opens") { try other.vault(context: user).blocking.get("a") }
    #expect(try other.get("a", "one") == "first a")

    #expect(try replica.vault().forget())
    expectError(.authenticationRequired, "Hint: a number") { try replica.vault(context: user).blocking.get("a") }
  }

  @Test func anUnlockEndsWithLockOrItsSealedTime() throws {
    #expect(try replica.vault("one").blocking.unlock() == .seconds(300))
    #expect(try replica.get("a") == "first a")
    expectError(.authenticationRequired, "passphrase") { try replica.vault().blocking.unlock() }
    try replica.vault().lock()
    expectError(.authenticationRequired, "passphrase") { try replica.get("a") }

    try replica.vault("one").blocking.remember(accessControl: .privateKeyUsage, autoLock: .milliseconds(200))
    #expect(try replica.vault().blocking.unlock() == .milliseconds(200))
    replica.tpm.kill()
    Deadline(after: .milliseconds(250)).sleep()
    expectError(.unavailable, "TPM") { try replica.get("a") }
  }

  @Test func theAutoLockTimeCannotBeLengthened() throws {
    try replica.vault("one").blocking.remember(accessControl: .privateKeyUsage, autoLock: .milliseconds(200))
    let name = try #require(Files.list(replica.tpm.home + "/vaults").first)
    let url = URL(filePath: "\(replica.tpm.home)/vaults/\(name)")
    let field: [UInt8] = [2, 0, 8, 0, 0, 0, 0]
    try Data(contentsOf: url).replacing(field + [0, 0, 0, 200], with: field + [1, 0, 0, 200]).write(to: url)
    expectError(.verificationFailed, "has been changed") { try replica.vault().blocking.unlock() }
    expectError(.verificationFailed, "has been changed") { try replica.vault("one").blocking.unlock() }
  }

  @Test func aMachineThatHasSeenAChangeNeverWritesUnderTheOldPassphrase() throws {
    try replica.vault("one").blocking.remember(accessControl: .privateKeyUsage)
    try replica.vault().blocking.unlock()
    let (other, thief) = (try replica.copy(), try replica.copy())
    try other.change("one", to: "two")
    try replica.receive(from: other)
    expectError(.authenticationRequired, "new passphrase") { try replica.put("secret", "a") }
    expectError(.authenticationFailed, "replaced") { try replica.put("secret", "a", "one") }
    try replica.put("second a", "a", "two")
    // Each cache now works alone.
    replica.tpm.kill()
    try replica.put("third a", "a")
    try replica.tpm.cutPower()
    try replica.vault().lock()
    try replica.put("new", "c")
    #expect(try Files.list(replica.tpm.home + "/vaults").count == 1)

    // The thief keeps the old record, and takes only the notes.
    func stolen() throws -> [String: [String]] {
      _ = try run(["sh", "-c", "rm -r notes; cp -r '\(replica.path)/notes' ."], directory: thief.path).succeeded()
      return try thief.state("one")
    }
    #expect(try stolen() == ["a": ["first a"], "b": ["first b"]])
    try replica.vault().blocking.migrate()
    #expect(try stolen() == [:])
    #expect(try replica.files(".record").count == 1)
    #expect(try replica.state("two") == ["a": ["third a"], "b": ["first b"], "c": ["new"]])
  }

  @Test func noNameNoteOrPassphraseIsOnTheDisk() throws {
    try replica.change("one", to: "zebra crossing")
    try replica.put("zebra contents", "zebra name", "zebra crossing")
    try replica.vault("zebra crossing").blocking.remember(accessControl: .privateKeyUsage)
    try replica.vault().blocking.unlock()
    let places = [replica.path, replica.tpm.home, replica.tpm.simulator.runtimeDirectory]
    #expect(try run(["grep", "-r", "zebra"] + places).status == 1)
    #expect(try run(["grep", "-r", "a number"] + places).status == 0, "the hint is in clear")
  }

  @Test func threeWrongPassphrasesBlockEntryForAWhile() throws {
    func isBlockedAfterThreeGuesses() throws -> Bool {
      for _ in 0..<3 { expectError(.authenticationFailed, "wrong") { try replica.get("a", "guess") } }
      let fourth = try replica.tpm.enclave(
        "vault", "get", replica.path, "a", "--passphrase-file", "-", input: Data("one".utf8))
      return fourth.status == 7 && fourth.errors.contains("Wait")
    }
    // A busy machine can sit out the pause. The right passphrase then starts the count again.
    #expect(try (0..<3).contains { _ in try isBlockedAfterThreeGuesses() })
    #expect(eventually { (try? replica.get("a", "one")) == "first a" })
  }

  @Test func limitsAreRefusedByName() throws {
    let vault = replica.vault("one").blocking
    expectError(.inputTooLarge, "64 MiB") { try vault.put(Data(count: 64 << 20 + 1), as: "big") }
    expectError(.inputTooLarge, "1024 bytes") { try vault.put(Data(), as: String(repeating: "n", count: 1025)) }
    expectError(.invalidArgument, "empty") { try vault.put(Data(), as: "") }
    expectError(.alreadyExists, "left alone") { try vault.create() }
    expectError(.malformedInput, "empty") { try replica.change("one", to: "") }
    for length in [0, 64 << 20] {
      try vault.put(Data(count: length), as: "../a/b\n")
      #expect(try vault.get("../a/b\n") == Data(count: length))
    }
  }
}
