import EnclaveAge
import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import EnclaveWallet
import Foundation
import Testing

@Suite(.softwareTPM) struct WalletTests {
  let fixture: Fixture
  var scratch: Scratch { fixture.scratch }

  init() throws { fixture = try Fixture() }

  @Test func aWalletsWholeLife() async throws {
    let (wallet, user, other) = (fixture.wallet(), fixture.user, try SoftwareTPM())
    try await fixture.tpm.enclave.setPasscode(context: user)
    let first = try await wallet.create(
      .secret(SecretBytes(seed)), recovery: .newKey(savedTo: scratch.file("wallet.key")), context: user)
    #expect(first.accessControl == .userPresence && first.hasRecoveryKey && first.isSoftware)
    #expect(try await wallet.open(context: user) == seed)
    try await wallet.update(.file(scratch.write("next", "a second seed")), context: user)
    #expect(try wallet.info().keyThumbprint == first.keyThumbprint)
    let second = try await wallet.rekey(context: user)
    #expect(second.keyThumbprint != first.keyThumbprint && second.accessControl == .userPresence)
    try await Wallet.check(wallet.path, using: fixture.recoveryKey())

    let moved = fixture.wallet(on: other.enclave)
    expectError(.wrongTPM, cause: .needsRescue) { try moved.blocking.open(context: user) }
    try await moved.restore(
      from: wallet.path, using: fixture.recoveryKey(), accessControl: .privateKeyUsage, options: .replacing)
    try await moved.open(to: scratch.file("out"))
    #expect(try scratch.text("out") == "a second seed")
    try await Wallet.check(moved.path, using: fixture.recoveryKey())
  }

  @Test func aBackupRestoresOnlyWithItsPasswordAndAChoiceAboutRecovery() async throws {
    try fixture.create()
    let (backup, restored) = (scratch.file("backup"), fixture.wallet("restored"))
    try await fixture.wallet().backUp(to: backup, password: SecretBytes("caf\u{E9}"))
    expectError(.invalidArgument, cause: .needsRecoveryChoice) {
      try restored.blocking.restore(from: backup, using: .backupPassword(SecretBytes("caf\u{E9}")))
    }
    expectError(.invalidArgument, "is a backup") { try Wallet.Blocking.check(backup, using: fixture.recoveryKey()) }
    expectError(.malformedInput, "a password backup") { try fixture.wallet("backup").info() }
    let info = try await restored.restore(
      from: backup, using: .backupPassword(SecretBytes("cafe\u{301} \n")), accessControl: .privateKeyUsage,
      recovery: .unrecoverable)
    #expect(!info.hasRecoveryKey)
    #expect(try await restored.open() == seed)
    expectError(.verificationFailed, "no recovery key") {
      try Wallet.Blocking.check(restored.path, using: fixture.recoveryKey())
    }
  }

  @Test func eachActAsksOnceForEachSecretAndNamesTheWallet() throws {
    try fixture.tpm.enclave.blocking.setPasscode(context: fixture.user)
    _ = fixture.takeRequests()
    func asked() -> [String] { fixture.takeRequests().map { "\($0.isNew ? "new " : "")\($0.kind)" }.sorted() }
    try fixture.create(seed, AccessControl([.userPresence, .applicationPassword]))
    #expect(asked() == ["new password", "passcode"])
    try fixture.wallet().blocking.update(.data(seed), context: fixture.user)
    #expect(asked() == ["passcode", "password"])
    try fixture.wallet().blocking.rekey(context: fixture.user)
    #expect(asked() == ["new password", "passcode", "password"])
    _ = try fixture.wallet().blocking.open(context: fixture.user)
    #expect(fixture.takeRequests().map { $0.message.contains("the wallet \(scratch.file("wallet"))") } == [true, true])
  }

  @Test func aRekeyNeverTriesTheWalletsEarlierPasscodeOnTheHomes() throws {
    func context(_ passcode: String, new: String? = nil) -> AuthenticationContext {
      AuthenticationContext(
        credentials: .fixed(passcode: SecretBytes(passcode), newPasscode: new.map { SecretBytes($0) }))
    }
    try fixture.tpm.enclave.blocking.setPasscode(context: fixture.user)
    try fixture.create(seed, .devicePasscode)
    let home = try fixture.tpm.enclaveWithNewHome()
    try home.blocking.setPasscode(context: context("later"))
    let wallet = fixture.wallet(on: home).blocking
    expectError(.authenticationRequired, cause: .rekeyNeedsPasscode) {
      try wallet.rekey(context: context("a passcode"))
    }
    try wallet.rekey(context: context("a passcode", new: "later"))
    #expect(try wallet.open(context: context("later")) == seed)
    #expect(try home.blocking.status().triesLeft == 3)
  }

  @Test func nothingIsOverwrittenByAccident() throws {
    try fixture.create()
    let (wallet, before) = (fixture.wallet().blocking, try (scratch.read("wallet"), scratch.read("wallet.key")))
    expectError(.alreadyExists, "wallet") { try wallet.create(.data(Data()), recovery: .unrecoverable) }
    expectError(.alreadyExists, "never replaced") {
      try wallet.rekey(recovery: .newKey(savedTo: scratch.file("wallet.key")), options: .replacing)
    }
    expectError(.invalidArgument, "files of their own") {
      try fixture.wallet("new").blocking.create(.data(seed), recovery: .newKey(savedTo: scratch.file("./new")))
    }
    expectError(.invalidArgument, "known to be kept") { try wallet.rekey(recovery: .newKey(savedTo: "/dev/null")) }
    expectError(.invalidArgument, "itself") { try wallet.open(to: scratch.file("wallet"), options: .replacing) }
    expectError(.malformedInput, cause: .emptyContents) { try wallet.update(.data(Data())) }
    expectError(.malformedInput, cause: .emptyContents) {
      try wallet.create(.data(Data()), recovery: .unrecoverable, options: .replacing)
    }
    expectError(.malformedInput, "line break") {
      try wallet.backUp(to: scratch.file("b"), password: SecretBytes("word\n"))
    }
    #expect(try (scratch.read("wallet"), scratch.read("wallet.key")) == before)
    try wallet.update(.data(Data()), options: .allowingEmpty)
    #expect(try wallet.open().isEmpty)
  }

  @Test func anUpdateNeverUndoesARekeyNorARekeyAnUpdate() throws {
    try fixture.create()
    func interrupted(by meanwhile: @escaping @Sendable () throws -> Void) -> Wallet.Blocking {
      let isFirst = Monitor(true)
      return Wallet(path: scratch.file("wallet"), enclave: fixture.tpm.enclave) { _ in
        guard isFirst.withLock({ isFirst in exchange(&isFirst, with: false) }) else { return }
        #expect(throws: Never.self, performing: meanwhile)
      }.blocking
    }
    let plain = fixture.wallet().blocking
    expectError(.alreadyExists, "replaced meanwhile") {
      try interrupted { try plain.rekey() }.update(.data(Data("lost".utf8)))
    }
    #expect(try plain.open() == seed)
    expectError(.alreadyExists, "replaced meanwhile") { try interrupted { try plain.update(.data(Data([1]))) }.rekey() }
    #expect(try plain.open() == Data([1]))
    try interrupted { try plain.update(.data(Data([2]))) }.update(.data(Data([3])))
    #expect(try plain.open() == Data([3]))
  }

  @Test func cancellationLeavesTheOldWalletAndNoRecoveryKey() async throws {
    try fixture.create()
    let (started, before) = (Monitor(false), try scratch.read("wallet"))
    let endless = Wallet.Contents.reading { buffer in
      started.withLock { $0 = true }
      Deadline(after: .milliseconds(5)).sleep()
      return min(buffer.count, 100)
    }
    let task = Task {
      try await fixture.wallet().create(
        endless, accessControl: .privateKeyUsage, recovery: .newKey(savedTo: scratch.file("other")), options: .replacing
      )
    }
    while !started.withLock({ $0 }) { try await Task.sleep(for: .milliseconds(5)) }
    task.cancel()
    await #expect(throws: CancellationError.self) { try await task.value }
    #expect(try scratch.read("wallet") == before)
    #expect(try Files.list(scratch.path).sorted() == ["wallet", "wallet.key"])
  }

  @Test func armorIsKeptAndEveryWriteHasAFreshFileKey() throws {
    let recovery = Wallet.Recovery.newKey(savedTo: scratch.file("wallet.key"))
    let wallet = fixture.wallet().blocking
    try wallet.create(.data(seed), accessControl: .privateKeyUsage, recovery: recovery, options: .armored)
    let first = try #require(try fixture.identity().unwrap(fixture.stanzas()))
    try wallet.update(.data(seed))
    #expect(try scratch.text("wallet").hasPrefix("-----BEGIN AGE ENCRYPTED FILE-----\n"))
    #expect(try #require(try fixture.identity().unwrap(fixture.stanzas())) != first)
  }
}
