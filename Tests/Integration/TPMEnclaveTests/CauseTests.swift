import EnclaveTestSupport
import EnclaveTesting
import Foundation
import TPMEnclave
import Testing

@Suite(.softwareTPM) struct CauseTests {
  let tpm: SoftwareTPM
  var enclave: Enclave.Blocking { tpm.enclave.blocking }

  init() throws {
    tpm = try SoftwareTPM.current
    try enclave.setPasscode(context: passcode("right"))
  }

  private func key(_ name: String, _ accessControl: AccessControl) throws -> EnclaveKey {
    try tpm.enclave.keys.blocking.create(name, accessControl: accessControl, context: password("open sesame"))
  }

  private func failure(of key: EnclaveKey, _ context: AuthenticationContext? = nil) throws -> EnclaveError {
    let error = try #require(throws: EnclaveError.self) { try key.blocking.signature(for: payload, context: context) }
    #expect(!error.description.contains("--") && !error.description.contains("`enclave"))
    return error
  }

  @Test func eachMissingCredentialHasItsOwnCause() throws {
    try tpm.startPresence()
    let cases: [(EnclaveKey, EnclaveError.Cause)] = try [
      (key("a", .devicePasscode), .needsPasscode), (key("b", .applicationPassword), .needsPassword),
      (key("c", AccessControl([], accessibility: .whenUnlocked)), .locked), (key("d", .biometryAny), .needsPresence),
    ]
    try enclave.lock()
    for (key, cause) in cases {
      let error = try failure(of: key)
      #expect(error.code == .authenticationRequired && error.cause == cause && error.facts.keyName == key.name)
    }
    let afterBoot = try key("e", AccessControl([], accessibility: .afterFirstUnlock))
    try tpm.reboot()
    #expect(try failure(of: afterBoot).cause == .needsFirstUnlock)
  }

  @Test func wrongGuessesCountDownToALockout() throws {
    let (byPasscode, byPassword) = (try key("a", .devicePasscode), try key("b", .applicationPassword))
    let first = try failure(of: byPasscode, passcode("wrong"))
    #expect(first.cause == .wrongPasscode && first.facts.triesLeft == 2 && first.facts.wait == nil)
    let second = try failure(of: byPassword, password("wrong"))
    #expect(second.cause == .wrongPassword && second.facts.triesLeft == 1 && second.facts.keyName == "b")
    #expect(try failure(of: byPasscode, passcode("wrong")).facts.triesLeft == 0)
    let barred = try failure(of: byPasscode, passcode("right"))
    #expect(barred.code == .lockedOut && barred.cause == .tooManyGuesses && barred.facts.wait == .seconds(1000))
  }

  @Test func whatNoCredentialMendsHasItsOwnCause() throws {
    let (bound, dependent) = (try key("a", AccessControl([], pcrs: [7, 9, 16])), try key("b", .devicePasscode))
    try tpm.extendPCR(9, with: payload)
    let moved = try failure(of: bound)
    #expect(moved.code == .policyNotMet && moved.cause == .pcrChanged && moved.facts.pcrs == [9])
    try enclave.removePasscode()
    #expect(try failure(of: dependent, passcode("right")).cause == .passcodeRemoved)
    #expect(#expect(throws: EnclaveError.self) { try key("c", .devicePasscode) }?.cause == .noPasscode)
  }

  @Test func theFacadesKeysAreMadeForOneUse() throws {
    let signer = try SecureEnclave.P256.Signing.PrivateKey().dataRepresentation
    let agreer = try SecureEnclave.P256.KeyAgreement.PrivateKey().dataRepresentation
    #expect(try tpm.enclave.key(dataRepresentation: signer).usage == .sign)
    #expect(try failure(of: tpm.enclave.key(dataRepresentation: agreer)).cause == .cannotSign)
  }

  @Test func aRequestThatWaitedForItsPromptRepeatsNoWrongAnswer() throws {
    let key = try key("a", .devicePasscode)
    let context = AuthenticationContext(
      credentials: .closure { _ in
        // Another request is answered first, and refused.
        _ = try? key.blocking.signature(for: payload, context: passcode("wrong"))
        return SecretBytes("wrong")
      })
    #expect(try failure(of: key, context).cause == .wrongPasscode)
    #expect(try tpm.failedTries() == 1)
  }

  @Test func aLongLivedCallerSendsAWrongSecretOnce() async throws {
    let keys = try ["a", "b"].map { try key($0, .applicationPassword) }
    let provider = CredentialProvider.fixed(passcode: SecretBytes("right"), password: SecretBytes("wrong"))
      .neverResendingRefusedSecrets()
    let tasks = (0..<8).map { number in
      Task { try await keys[number % 2].signature(for: payload, context: AuthenticationContext(credentials: provider)) }
    }
    for task in tasks {
      #expect(await #expect(throws: EnclaveError.self) { try await task.value }?.code == .authenticationFailed)
    }
    #expect(try tpm.failedTries() == 1)
    try expectWorks(key("c", .devicePasscode), context: AuthenticationContext(credentials: provider))
  }
}
