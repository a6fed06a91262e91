import EnclaveSystem
import EnclaveTestSupport
import TPMEnclave
import Testing

struct CredentialProviderTests {
  let passcode = CredentialRequest(.passcode, message: "")
  let first = CredentialRequest(.passcode, isNew: true, message: "")
  let changed = CredentialRequest(.passcode, isNew: true, replacesOld: true, message: "")

  @Test func aChangeNeverTakesTheOldPasscodeForTheNew() {
    let (old, new) = (SecretBytes("old"), SecretBytes("new"))
    #expect([passcode, first, changed].map(CredentialProvider.fixed(passcode: old).known) == [old, old, nil])
    let both = CredentialProvider.fixed(passcode: old, newPasscode: new)
    #expect([passcode, first, changed].map(both.known) == [old, new, new])
  }

  @Test func oneKindOfSecretNeverStandsInForAnother() {
    let secret = SecretBytes("secret")
    let providers: [CredentialRequest.Kind: CredentialProvider] = [
      .passcode: .fixed(passcode: secret), .password: .fixed(password: secret),
      .ownerPassword: .fixed(ownerPassword: secret), .lockoutPassword: .fixed(lockoutPassword: secret),
    ]
    for (kind, provider) in providers {
      #expect(providers.keys.filter { provider.known(CredentialRequest($0, message: "")) != nil } == [kind])
    }
  }

  @Test func onlyWhatIsNotKnownIsAskedFor() throws {
    let asked = Monitor(0)
    let provider = CredentialProvider.fixed(passcode: SecretBytes("known")).or(
      .closure { _ in
        asked.withLock { $0 += 1 }
        return SecretBytes("typed")
      })
    #expect(try provider.ask(passcode) == SecretBytes("known") && provider.known(changed) == nil)
    #expect(try provider.ask(changed) == SecretBytes("typed") && asked.withLock { $0 } == 1)
    #expect(try CredentialProvider.none.ask(passcode) == nil)
  }

  @Test func aCancelDoesNotFallThrough() {
    let provider = CredentialProvider.closure { _ in nil }.or(.closure { _ in SecretBytes("typed") })
    expectError(.authenticationCancelled, "new passcode was cancelled") { try provider.ask(first) }
  }

  @Test func anAnswerAfterTheTaskWasCancelledIsDropped() {
    let cancellation = Cancellation()
    let provider = CredentialProvider.closure { _ in
      cancellation.cancel()
      return SecretBytes("late")
    }
    #expect(throws: CancellationError.self) {
      try Cancellation.$current.withValue(cancellation) { try provider.ask(passcode) }
    }
  }

  @Test func askpassIsNeverGivenAnOption() throws {
    let request = CredentialRequest(.ownerPassword, message: "-n")
    #expect(try CredentialProvider.askpass("echo").ask(request) == SecretBytes(" -n\nOwner password: "))
  }
}
