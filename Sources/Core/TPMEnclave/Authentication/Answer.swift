import EnclaveSystem
import EnclaveTPMDriver

/// An authValue that was given, and what has become of it.
final class Answer: Sendable {
  let wasTyped: Bool
  /// False where the prompt did not say that the home would be unlocked.
  let mayUnlockHome: Bool
  /// For setting a new secret. Proving one goes through `use`.
  let unprovenValue: SecretBytes
  private let state: Monitor<(refusal: EnclaveError?, hasSeenHomeOpen: Bool)> = Monitor((nil, false))

  init(_ authValue: SecretBytes, wasTyped: Bool, mayUnlockHome: Bool = false) {
    unprovenValue = authValue
    self.mayUnlockHome = mayUnlockHome
    self.wasTyped = wasTyped
  }

  var refusal: EnclaveError? { state.withLock { $0.refusal } }

  var hasSeenHomeOpen: Bool {
    get { state.withLock { $0.hasSeenHomeOpen } }
    set { state.withLock { $0.hasSeenHomeOpen = newValue } }
  }

  /// Lends the authValue to commands that prove it. One that the TPM has refused is never sent again.
  func use<Value>(_ body: (SecretBytes) throws -> Value, refusal explain: (EnclaveError) -> EnclaveError) throws
    -> Value
  {
    if let refusal { throw refusal }
    do {
      return try body(unprovenValue)
    } catch let error as EnclaveError where error.response?.isWrongAuthValue == true {
      let refusal = explain(error)
      state.withLock { $0.refusal = refusal }
      throw refusal
    }
  }
}
