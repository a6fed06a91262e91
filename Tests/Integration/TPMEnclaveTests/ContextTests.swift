import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import Foundation
import TPMEnclave
import Testing

/// Answers prompts, and keeps what they asked.
final class User: Sendable {
  private let seen = Monitor<[CredentialRequest]>([])

  var requests: [CredentialRequest] { seen.withLock { $0 } }

  func context(reuse: Duration = .zero, passcode: String = "right") -> AuthenticationContext {
    let provider = CredentialProvider.closure { request in
      self.seen.withLock { $0.append(request) }
      return SecretBytes(request.kind == .password ? "open sesame" : request.isNew ? "changed" : passcode)
    }
    return AuthenticationContext(reason: "Pay the rent", credentials: provider, reuseDuration: reuse)
  }
}

func passcode(_ text: String) -> AuthenticationContext {
  AuthenticationContext(credentials: .fixed(passcode: SecretBytes(text)))
}

@Suite(.managedTPM) struct ContextTests {
  let tpm: SoftwareTPM
  let key: EnclaveKey
  let user = User()

  init() async throws {
    tpm = try SoftwareTPM.current
    try await tpm.enclave.setPasscode(context: passcode("right"))
    key = try await tpm.enclave.keys.create("rent", accessControl: .devicePasscode)
  }

  private func signInParallel(_ key: EnclaveKey, _ context: AuthenticationContext) async -> [EnclaveError.Code?] {
    let tasks = (0..<12).map { _ in Task { try await key.signature(for: payload, context: context) } }
    var codes: [EnclaveError.Code?] = []
    for task in tasks {
      do {
        codes.append(try await key.publicKey.isValidSignature(task.value, for: payload) ? nil : .verificationFailed)
      } catch {
        codes.append((error as? EnclaveError)?.code ?? .internalError)
      }
    }
    return codes
  }

  @Test func withoutAReuseTimeEachOperationAsksAndShowsTheReason() throws {
    try expectWorks(key, context: user.context())
    #expect(user.requests.map(\.reason) == ["Pay the rent", "Pay the rent"])
    #expect(user.requests.map(\.keyName) == ["rent", "rent"])
  }

  @Test func aBatchAsksOnceUntilItIsInvalidated() async throws {
    let other = try await tpm.enclave.createKey(
      accessControl: AccessControl(.userPresence, accessibility: .whenUnlocked))
    try await tpm.enclave.lock()
    let context = user.context(reuse: .seconds(3600))
    #expect(await signInParallel(other, context).allSatisfy { $0 == nil })
    try expectWorks(key, context: context)
    #expect(user.requests.count == 1)
    context.invalidate()
    try expectWorks(key, context: context)
    #expect(user.requests.count == 2)
  }

  @Test func theReuseTimeEnds() async throws {
    let context = user.context(reuse: .milliseconds(50))
    _ = try await key.signature(for: payload, context: context)
    try await Task.sleep(for: .milliseconds(60))
    _ = try await key.signature(for: payload, context: context)
    #expect(user.requests.count == 2)
  }

  @Test func aRememberedPasscodeDoesNotUndoALock() async throws {
    let key = try await tpm.enclave.createKey(accessControl: AccessControl([], accessibility: .whenUnlocked))
    let context = user.context(reuse: .seconds(3600))
    for round in 1...2 {
      #expect(try await tpm.enclave.lock())
      try expectWorks(key, context: context)
      #expect(user.requests.count == round)
    }
  }

  @Test func onlyAPromptThatSaysSoUnlocksTheHome() async throws {
    let guarded = try await tpm.enclave.createKey(accessControl: AccessControl([], accessibility: .whenUnlocked))
    let context = user.context(reuse: .seconds(3600))
    try await tpm.enclave.lock()
    try expectWorks(key, context: context)
    try expectWorks(guarded, context: context)
    #expect(user.requests.count == 1)
    #expect(try await !tpm.enclave.status().isUnlocked)
  }

  @Test func aBatchThatBeganUnlockedAsksAgainAfterALock() async throws {
    let both = try await tpm.enclave.createKey(
      accessControl: AccessControl(.userPresence, accessibility: .whenUnlocked))
    let context = user.context(reuse: .seconds(3600))
    try expectWorks(both, context: context)
    try await tpm.enclave.lock()
    try expectWorks(both, context: context)
    #expect(user.requests.map { $0.message.contains("unlocks") } == [false, true])
  }

  @Test func lockClosesStoredKeysWithoutTheHomesRecord() async throws {
    let key = try await tpm.enclave.keys.create("open", accessControl: AccessControl([], accessibility: .whenUnlocked))
    try Data("damaged".utf8).write(to: URL(filePath: tpm.home + "/passcode.pem"))
    #expect(try await tpm.enclave.lock())
    expectError(.authenticationRequired, "locked") { try key.blocking.signature(for: payload) }
  }

  @Test func strayLineEndsAreNoPartOfAPasscode() throws {
    try expectWorks(key, context: passcode("right\r\n\n"))
    expectError(.malformedInput, "empty") { try key.blocking.signature(for: payload, context: passcode("\n")) }
  }

  @Test func aLockoutIsReportedWhereThereIsNobodyToAsk() throws {
    for _ in 0..<3 { _ = try? key.blocking.signature(for: payload, context: passcode("wrong")) }
    expectError(.lockedOut, "Wait up to") { try key.blocking.signature(for: payload) }
    expectError(.lockedOut, "Wait up to") { try tpm.enclave.blocking.unlock(context: user.context()) }
    #expect(user.requests.isEmpty)
  }

  @Test func aDeadKeyDoesNotPassForOneThatExists() throws {
    try tpm.enclave.blocking.removePasscode()
    expectError(.policyNotMet, "has been removed") {
      try tpm.enclave.keys.blocking.createIfMissing("rent", accessControl: .devicePasscode)
    }
  }

  @Test func threadsThatShareAWrongPasscodeSpendOneTry() throws {
    // A thread that starts only after the refusal asks again, and is turned away.
    let isFirst = Monitor(true)
    let provider = CredentialProvider.closure { _ in
      isFirst.withLock { exchange(&$0, with: false) } ? SecretBytes("wrong") : nil
    }
    let context = AuthenticationContext(credentials: provider, reuseDuration: .seconds(3600))
    // Frozen for a while, so that the threads queue up with one answer.
    tpm.freeze()
    let outcomes = race(9) { index -> EnclaveError.Code? in
      guard index > 0 else {
        Deadline(after: .seconds(1)).sleep()
        tpm.thaw()
        return nil
      }
      return #expect(throws: EnclaveError.self) { try key.blocking.signature(for: payload, context: context) }?.code
    }
    let codes = try outcomes.compactMap { try $0.get() }
    #expect(codes.count == 8 && Set(codes).subtracting([.authenticationCancelled]) == [.authenticationFailed])
    #expect(try tpm.failedTries() == 1)
  }

  @Test func changingThePasscodeAlwaysAsksAndForgetsTheOldOne() async throws {
    let context = user.context(reuse: .seconds(3600))
    try expectWorks(key, context: context)
    try await tpm.enclave.changePasscode(context: context)
    #expect(user.requests.map(\.isNew) == [false, false, true])
    expectError(.authenticationFailed, "2 tries are left") {
      try key.blocking.signature(for: payload, context: context)
    }
    #expect(user.requests.count == 4)
    try expectWorks(key, context: passcode("changed"))
  }

  @Test func aCancelledPromptCostsNothing() throws {
    let context = AuthenticationContext(credentials: .closure { _ in nil })
    let bus = try tpm.recordBus {
      expectError(.authenticationCancelled, "cancelled") { try key.blocking.signature(for: payload, context: context) }
    }
    #expect(bus.commands.isEmpty)
  }

  @Test func theTPMIsFreeWhileAPromptWaitsAndInvalidateWithdrawsIt() async throws {
    let (plain, asked) = (try await tpm.enclave.createKey(), Monitor(false))
    let context = AuthenticationContext(
      credentials: .closure { _ in
        asked.withLock { $0 = true }
        return try asked.waitUnlessCancelled(until: nil) { _ in nil }
      })
    let task = Task { try await tpm.enclave.unlock(context: context) }
    while !asked.withLock({ $0 }) { try await Task.sleep(for: .milliseconds(5)) }
    try expectWorks(plain)
    context.invalidate()
    #expect(await #expect(throws: EnclaveError.self) { try await task.value }?.code == .authenticationCancelled)
  }
}

@Test func aPlainContextAndAnAccessControlReadAsApplesDo() throws {
  #expect(AuthenticationContext().reason == nil && AuthenticationContext().reuseDuration == .zero)
  #expect("\(AccessControl.userPresence)" == "[userPresence, privateKeyUsage]")
  let strict = try AccessControl(
    [.biometryAny, .or, .devicePasscode], accessibility: .whenUnlockedThisDeviceOnly, pcrs: [7])
  #expect("\(strict)" == "[biometryAny, devicePasscode, or, privateKeyUsage] when-unlocked this-device-only pcrs:7")
}
