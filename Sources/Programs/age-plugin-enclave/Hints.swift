import EnclaveAgePlugin
import EnclaveCrypto
import TPMEnclave

extension EnclaveError {
  /// The message and a hint for someone who runs age, and so can pass this program no flag.
  var descriptionForAge: String { hintForAge.map { "\(message) \($0)" } ?? description }

  private var hintForAge: String? {
    switch cause {
    case .damagedIdentity: "Write it again with `enclave age identity`."
    case .damagedRecipient: "`enclave key public NAME --format age` prints one."
    case .ageCannotAsk:
      "Run age on a terminal. A script needs a key that asks for nothing, or only for `enclave unlock`."
    case .locked, .needsFirstUnlock: "Run `enclave unlock` first."
    case .needsPasscode, .needsPassword: "Run age on a terminal, without ENCLAVE_NO_PROMPT."
    default: consequence == .promptsAreOff ? "Run age without ENCLAVE_NO_PROMPT." : nil
    }
  }
}
