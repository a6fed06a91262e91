import EnclaveSystem
import EnclaveTPMDriver

/// A secret that an operation needs: how to ask for it, and how it becomes an authValue.
struct Demand {
  /// What tells one secret from another of its kind.
  struct Slot: Hashable {
    let kind: CredentialRequest.Kind
    let owner: [UInt8]
    var isNew: Bool = false
  }

  let slot: Slot
  /// Why it is needed, as a sentence.
  var message: String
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
  /// Whether a passcode that nobody had to type may unlock the home.
  var unlocksIfKnown: Bool = true
  /// Whether a client chose the salt, so that a refusal does not show the secret to be wrong.
  var isSaltInDoubt: Bool = false

  /// Whether a lockout bars the answer.
  var isCounted: Bool { [.passcode, .password].contains(slot.kind) && !slot.isNew }

  var mayReuse: Bool { !slot.isNew && !isFresh }

  /// The failure of an operation that has no answer.
  var unanswered: EnclaveError {
    let means = "a context whose provider has the \(slot.kind), or can ask for it."
    let error = EnclaveError(
      .authenticationRequired, message, cause: cause, facts: EnclaveError.Facts(keyName: keyName),
      hint: announcesUnlock ? "Unlock the home first, or pass \(means)" : "Pass \(means)")
    guard mayBeEmpty else { return error }
    return error.leading(to: .maybeNoPassword, hint: "Pass \(means) If it has none, adopt it again with an empty one.")
  }

  func request(reason: String?) -> CredentialRequest {
    CredentialRequest(
      slot.kind, isNew: slot.isNew, replacesOld: replacesOld, message: message, reason: reason, keyName: keyName)
  }

  /// Otherwise a batch would silently undo a lock.
  func accepts(_ answer: Answer) -> Bool { !(opensLock && answer.wasTyped && answer.hasSeenHomeOpen) }

  func answer(
    _ secret: SecretBytes, wasTyped: Bool, refusal: RefusalRecord = RefusalRecord(), wanted: Duration = BootClock.now
  ) throws -> Answer {
    guard let salt else { return Answer(secret, wasTyped: wasTyped, refusal: refusal, wanted: wanted) }
    guard !secret.withoutLineEnds.isEmpty else {
      throw EnclaveError(
        .malformedInput, "The \(slot.kind) is empty.",
        hint: "A \(slot.kind) has at least one character. No try was spent.")
    }
    return Answer(
      try secret.authValue(salt: salt), wasTyped: wasTyped, mayUnlockHome: wasTyped ? announcesUnlock : unlocksIfKnown,
      refusal: refusal, wanted: wanted)
  }
}

/// An authValue that was given, and what has become of it.
final class Answer: Sendable {
  let wasTyped: Bool
  /// False where the prompt did not say that the home would be unlocked.
  let mayUnlockHome: Bool
  /// For setting a new secret. Proving one goes through `use`.
  let unprovenValue: SecretBytes
  /// When it was asked for, on the boot clock.
  let wanted: Duration
  private let refusal: RefusalRecord
  private let sawHomeOpen: Monitor<Bool> = Monitor(false)

  init(
    _ authValue: SecretBytes, wasTyped: Bool, mayUnlockHome: Bool = false, refusal: RefusalRecord = RefusalRecord(),
    wanted: Duration = BootClock.now
  ) {
    self.wanted = wanted
    unprovenValue = authValue
    self.wasTyped = wasTyped
    self.mayUnlockHome = mayUnlockHome
    self.refusal = refusal
  }

  var wasRefused: Bool { refusal.error != nil }

  var hasSeenHomeOpen: Bool {
    get { sawHomeOpen.withLock { $0 } }
    set { sawHomeOpen.withLock { $0 = newValue } }
  }

  /// Lends the authValue to commands that prove it. One that the TPM has refused is never sent again. The caller holds
  /// the TPM, so no other thread can be sending it meanwhile.
  func use<Value>(_ body: (SecretBytes) throws -> Value, refusal explain: (EnclaveError) -> EnclaveError) throws
    -> Value
  {
    if let error = refusal.error { throw error }
    do {
      return try body(unprovenValue)
    } catch let error as EnclaveError where error.response?.isWrongAuthValue == true {
      let explained = explain(error)
      refusal.record(explained)
      throw explained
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

extension SecretBytes {
  /// Why nobody could type this at a prompt, to follow "it", or nil if they could. It quotes nothing of the secret.
  package var obstacleToTyping: String? {
    withoutLineEnds.withUnsafeBytes { bytes in
      var obstacle: String?
      let isDamaged = transcode(bytes.makeIterator(), from: UTF8.self, to: UTF32.self, stoppingOnError: true) { value in
        obstacle = obstacle ?? Unicode.Scalar(value)?.obstacleToTyping
      }
      return isDamaged ? "is not in UTF-8" : obstacle
    }
  }
}

extension Unicode.Scalar {
  fileprivate var obstacleToTyping: String? {
    switch properties.generalCategory {
    case .control where self == "\n" || self == "\r": "has more than one line"
    case .control where self != "\t": "has a control character"
    case .format where !properties.isJoinControl, .lineSeparator, .paragraphSeparator: "has an invisible character"
    case .spaceSeparator where self == "\u{A0}" || self == "\u{202F}": "has a no-break space"
    default: nil
    }
  }
}
