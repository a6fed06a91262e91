import EnclaveCoding
import EnclaveCrypto
import EnclavePresence
import EnclaveTPMStructures

/// Finds out whether a user is there and agrees.
package protocol Authenticator: Sendable {
  /// A 32-byte digest of the enrolled prints for `biometryCurrentSet`, and nothing for the other factors.
  ///
  /// Every client waits for this, so it must be quick and prompt nobody. It throws a `PresenceDenial` if the factor
  /// cannot be offered to this user.
  func enrolledSet(for factor: PresenceFactor, of caller: PresenceCaller) throws -> [UInt8]

  /// Returns only if the user approved, and otherwise throws a `PresenceDenial`.
  ///
  /// It has a thread to itself, and must end promptly once `Cancellation.current` is cancelled. `notify` shows the
  /// client a line.
  func authenticate(_ prompt: PresencePrompt, notify: @escaping @Sendable (String) -> Void) throws
}

/// Why a client does not get what it asked for.
package struct PresenceDenial: Error, Hashable {
  package let denial: PresenceReply.Denial
  /// A sentence for the user.
  package let explanation: String

  package init(_ denial: PresenceReply.Denial, _ explanation: String) {
    self.denial = denial
    self.explanation = explanation
  }
}

extension PresenceDenial {
  /// Whatever goes wrong is a denial, so that no error can pass for an approval.
  init(because error: any Error) {
    switch error {
    case let denial as PresenceDenial: self = denial
    case is CancellationError: self.init(.cancelled, "The prompt was withdrawn.")
    case let error as EnclaveError: self.init(.unavailable, error.message)
    default: self.init(.unavailable, "The presence service met a fault of its own.")
    }
  }

  var reply: PresenceReply { .denied(denial, explanation.printable) }
}
