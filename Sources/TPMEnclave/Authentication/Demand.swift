import EnclaveSystem
import EnclaveTPMDriver

/// A secret that an operation needs: how to ask for it, and how it becomes an authValue.
///
/// It is thrown when the answer takes a person, so that the TPM is let go before anyone is asked.
struct Demand: Error {
  /// What tells one secret from another of its kind.
  struct Slot: Hashable {
    let kind: CredentialRequest.Kind
    let owner: [UInt8]
    var isNew: Bool = false
  }

  let slot: Slot
  /// Why it is needed, as a sentence.
  let message: String
  /// What to do where there is no way to ask.
  let hint: String
  var keyName: String?
  /// Nil for a secret that the TPM takes as it is.
  var salt: [UInt8]?
  var replacesOld: Bool = false
  /// Whether an answer from an earlier operation will not do.
  var isFresh: Bool = false
  /// Whether the message says that the home will be unlocked.
  var announcesUnlock: Bool = false
  /// Whether the answer has to open a lock, which one that has seen the home open may not do again.
  var opensLock: Bool = false

  /// Whether a lockout bars the answer.
  var isCounted: Bool { [.passcode, .password].contains(slot.kind) && !slot.isNew }

  var mayReuse: Bool { !slot.isNew && !isFresh }

  var unanswered: EnclaveError { EnclaveError(.authenticationRequired, message, hint: hint) }

  func request(reason: String?) -> CredentialRequest {
    CredentialRequest(
      slot.kind, isNew: slot.isNew, replacesOld: replacesOld, message: message, reason: reason, keyName: keyName)
  }

  /// Otherwise a batch would silently undo a `lock`.
  func accepts(_ answer: Answer) -> Bool { !(opensLock && answer.wasTyped && answer.hasSeenHomeOpen) }

  func answer(_ secret: SecretBytes, wasTyped: Bool) throws -> Answer {
    guard let salt else { return Answer(secret, wasTyped: wasTyped) }
    guard !secret.withoutLineEnds.isEmpty else {
      throw EnclaveError(
        .malformedInput, "The \(slot.kind) is empty.",
        hint: "A \(slot.kind) has at least one character. No try was spent.")
    }
    return Answer(try secret.authValue(salt: salt), wasTyped: wasTyped, mayUnlockHome: announcesUnlock || !wasTyped)
  }
}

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

extension SecretBytes {
  /// The authValue for a passcode or password. Nothing outside the TPM can check a guess, so stretching would only
  /// add delay.
  func authValue(salt: [UInt8]) throws -> SecretBytes {
    try KeyDerivation.hmac(.sha256, key: SecretBytes(salt), message: withoutLineEnds.normalizedToNFC()).endingInNonZero
  }

  static func randomAuthValue() throws -> SecretBytes { try random(count: 32).endingInNonZero }

  /// A line end cannot be typed at a prompt, so a stray one in a file must not become part of a secret.
  package var withoutLineEnds: SecretBytes {
    prefix(withUnsafeBytes { bytes in bytes.lastIndex { $0 != 0x0A && $0 != 0x0D }.map { $0 + 1 } ?? 0 })
  }

  /// A TPM strips trailing zeros from an authValue.
  private var endingInNonZero: SecretBytes {
    SecretBytes(count: count) { copy in
      withUnsafeBytes { copy.copyMemory(from: $0) }
      if copy.last == 0 { copy[copy.count - 1] = 1 }
    }
  }
}
