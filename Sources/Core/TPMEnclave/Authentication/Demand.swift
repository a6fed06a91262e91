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
  /// The cause of the failure where there is no way to ask.
  var cause: EnclaveError.Cause
  var keyName: String?
  /// Nil for a secret that the TPM takes as it is.
  var salt: [UInt8]?
  var replacesOld: Bool = false
  /// Whether the key may have no password after all, which the tool that made it did not record.
  var mayBeEmpty: Bool = false
  /// Whether an answer from an earlier operation will not do.
  var isFresh: Bool = false
  /// Whether the message says that the home will be unlocked.
  var announcesUnlock: Bool = false
  /// Whether the answer has to open a lock, which one that has seen the home open may not do again.
  var opensLock: Bool = false

  /// Whether a lockout bars the answer.
  var isCounted: Bool { [.passcode, .password].contains(slot.kind) && !slot.isNew }

  var mayReuse: Bool { !slot.isNew && !isFresh }

  var unanswered: EnclaveError {
    let provide = "context whose provider has the \(slot.kind) or can ask for it."
    let error = EnclaveError(
      .authenticationRequired, message, cause: cause, facts: EnclaveError.Facts(keyName: keyName),
      hint: announcesUnlock ? "Unlock the home first, or pass a \(provide)" : "Pass a \(provide)")
    return mayBeEmpty
      ? error.leading(
        to: .maybeNoPassword, hint: "Pass a \(provide) If the key has none, adopt it again with an empty one.") : error
  }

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
