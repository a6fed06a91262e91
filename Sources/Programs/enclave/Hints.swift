import EnclaveCrypto
import EnclaveSystem
import EnclaveTPMDriver
import EnclaveVerifier
import EnclaveWallet
import TPMEnclave

/// What to do about a library's failure, in this command's own words and flags.
struct Hint {
  let cause: EnclaveError.Cause?
  let facts: EnclaveError.Facts
  /// The library's hint, which fits any program.
  private let general: String?

  fileprivate init(_ cause: EnclaveError.Cause?, _ facts: EnclaveError.Facts, general: String?) {
    self.cause = cause
    self.facts = facts
    self.general = general
  }

  /// The general hint, where this command has nothing better to say.
  var text: String? {
    forTPM ?? forKeys ?? forSecrets ?? forPasscode ?? forKeychain ?? forVault ?? forWallet ?? forEnrollment ?? general
  }

  private var key: String { facts.keyName ?? "NAME" }

  func adding(_ words: String) -> String { general.map { "\($0) \(words)" } ?? words }

  private var forTPM: String? {
    switch cause {
    case .noHome: "Set ENCLAVE_HOME, or pass --home."
    case .noTPM: adding("To try things out with a software TPM, pass `--tpm simulator` or set ENCLAVE_TPM=simulator.")
    case .loginOutOfStep:
      "Make the passcode the login password with `enclave passcode change`, and run `enclave login enable`."
    case .fellBack: "If that is what you want, pass `--tpm simulator`."
    case .tpmRefused: "Check the TPM with `enclave status`."
    case .otherTPM: "Check --tpm and ENCLAVE_TPM. \(general ?? "")"
    case .parentReplaced: "If only its parent key was replaced, --owner-password-file derives that again."
    case .recordedParentReplaced: adding("The owner password is passed with --owner-password-file.")
    case .guessesUncounted: "Give it a recovery time, as `enclave setup` does."
    case .noLockoutPassword: "Set it with `enclave setup --lockout-password-out FILE`."
    case .presenceIsDown: adding("For a key that takes the passcode alone, use --require passcode.")
    case .presenceFault: adding("See `enclave doctor`.")
    case .agentIsDown: "Start it with `enclave agent`, or do without --agent and ENCLAVE_AGENT."
    case .socketPathTaken: "Move it, or use --socket."
    default: nil
    }
  }

  private var forKeys: String? {
    switch cause {
    case .noSuchKey: "See `enclave key list`, or make it with `enclave key create \(key)`."
    case .keyInSimulator: "The simulator has a key of that name: add `--tpm simulator`."
    case .keyExists: "Choose another name, or keep it with `enclave key create \(key) --if-missing`."
    case .keyHasOtherRules: "See `enclave key show \(key)`. Ask for what it has, or choose another name."
    case .foreignKeyFile: "If it is another tool's, run `enclave key adopt`. Otherwise restore it from a backup."
    case .keyFileForPublicKey: "`enclave key public NAME` writes the public key of a stored key."
    case .needsBootApproval:
      "If you trust this boot, run `enclave boot approve --pcrs \(facts.pcrs.isEmpty ? "7" : facts.pcrs.map(String.init).joined(separator: ","))`."
    case .cannotSign: "Use another key, or create one with `--usage sign`."
    case .cannotAgree: "Use another key, or create one with `--usage agree`."
    case .adoptedKeyHasPassword: adding("Adopt it with --password-file.")
    case .irreplaceableFile: "Not even --force replaces it. Choose another name."
    default: nil
    }
  }

  private var forSecrets: String? {
    switch cause {
    case .locked, .needsFirstUnlock: "Run `enclave unlock`, or pass --passcode-file."
    case .needsPasscode, .needsNewPasscode: "Pass it with --passcode-file, or run this on a terminal."
    case .needsChangedPasscode: "Pass it with --new-passcode-file, or run this on a terminal."
    case .needsPassword: "Pass it with --password-file."
    case .maybeNoPassword:
      "Pass it with --password-file. If it has none, adopt it again with `--password-file /dev/null`."
    case .needsNewPassword: "Pass it with --password-file, or run this on a terminal."
    case .needsOwnerPassword: "Pass it with --owner-password-file."
    case .needsEndorsementPassword: "Pass it with --endorsement-password-file."
    case .needsLockoutPassword: "Pass it with --lockout-password-file."
    case .wrongLockoutPassword:
      adding(
        "If tpm2-tools set it from a file, that file's last line end is part of it: give a copy that has one more.")
    case .unusedPassword: "Add --require password, or leave out --password-file."
    case .unusedPasscode: "Add --require passcode, or leave out --passcode-file."
    case .promptsAreOff: "Leave out --no-prompt."
    case .refusedBefore: "Restart the agent with the right one."
    case .wrongPasscode, .wrongPassword, .tooManyGuesses:
      facts.wait.map { _ in adding("`enclave lockout reset` does that.") }
    default: nil
    }
  }

  private var forPasscode: String? {
    switch cause {
    case .noPasscode: "Set one with `enclave passcode set`."
    case .passcodeExists: "Change it with `enclave passcode change`."
    case .passcodeInOtherTPM: "Check --tpm and ENCLAVE_TPM. To start afresh here, run `enclave passcode remove`."
    case .passcodeUnrecorded: adding("`enclave passcode set` would make a second passcode.")
    case .tokenReplaced: "Run `enclave unlock`, which revokes that token, and then `enclave lock` again."
    case .unlockFailed: "Run `enclave unlock`."
    case .indexMissing: "`enclave unlock` defines it again."
    default: nil
    }
  }
}

extension Finding {
  var commandHint: String? { Hint(cause, facts, general: hint).text }
}

extension EnclaveError {
  var commandHint: String? {
    if cause == nil, let hint = refusal?.commandHint { return hint }
    let text = Hint(consequence ?? cause, facts, general: hint).text
    // A wallet that is only pointed at the wrong TPM needs no rescue.
    guard code == .wrongTPM, [.needsRescue, .needsSecurityKey, .needsBackup].contains(consequence) else { return text }
    return "If this is the right machine, check --tpm and ENCLAVE_TPM. \(text ?? "")"
  }

  /// The message and the hint, for a place that has room for one line.
  var commandDescription: String { commandHint.map { "\(message) \($0)" } ?? message }
}
