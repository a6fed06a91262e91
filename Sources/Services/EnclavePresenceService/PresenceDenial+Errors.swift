import EnclaveCoding
import EnclaveCrypto
import EnclavePresence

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
