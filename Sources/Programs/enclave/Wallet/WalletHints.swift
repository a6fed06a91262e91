import EnclaveWallet

extension Hint {
  var forWallet: String? {
    switch cause {
    case .notAWallet: "`enclave wallet restore` makes a wallet from it."
    case .notAVivoPayBackup: "Leave out --from."
    case .tooLargeForMemory: "Write it to a file with -o, or take it in authenticated pieces with --stream."
    case .emptyContents: adding("To empty the wallet, add --allow-empty.")
    case .rekeyNeedsPasscode: "The new key takes this home's passcode. Pass that with --new-passcode-file."
    case .needsRescue: "`enclave wallet restore` rescues it with its recovery key or a backup."
    case .needsSecurityKey: "`enclave wallet restore --security-key` rescues it with its security key."
    case .lockNeedsPassword: "Add password to --require."
    case .needsBackup: "It has no recovery key, so `enclave wallet restore` can rescue it only from a backup."
    case .noWayToRescue: adding("`enclave wallet rekey` adds one.")
    case .takesBackupPassword: "Use --backup-password-file."
    case .takesRecoveryKey: "Use --recovery-file."
    case .needsRecoveryChoice: "Add --recovery-out FILE, --recovery-recipient AGE1... or --no-recovery."
    default: nil
    }
  }
}
