import EnclaveAgePlugin
import EnclaveCrypto
import EnclaveTPMDriver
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
    case .needsOwnerPassword: "Use the key once with `enclave` and --owner-password-file, which stores its parent."
    case .otherTPM: "Check ENCLAVE_TPM. \(hint ?? "")"
    case .noTPM: "\(hint ?? "") For a key in the simulator, set ENCLAVE_TPM=simulator."
    default: consequence == .promptsAreOff ? "Run age without ENCLAVE_NO_PROMPT." : nil
    }
  }
}
