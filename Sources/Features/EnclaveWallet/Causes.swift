import EnclaveCrypto

// The causes for which a front end may have a hint of its own.
extension EnclaveError.Cause {
  package static let notAWallet: Self = Self("not-a-wallet")
  package static let notAVivoPayBackup: Self = Self("not-a-vivo-pay-backup")
  package static let tooLargeForMemory: Self = Self("too-large-for-memory")
  package static let emptyContents: Self = Self("empty-contents")
  package static let rekeyNeedsPasscode: Self = Self("rekey-needs-passcode")

  package static let needsRescue: Self = Self("needs-rescue")
  package static let needsSecurityKey: Self = Self("needs-security-key")
  package static let lockNeedsPassword: Self = Self("lock-needs-password")
  package static let needsBackup: Self = Self("needs-backup")
  package static let noWayToRescue: Self = Self("no-way-to-rescue")
  package static let takesBackupPassword: Self = Self("takes-backup-password")
  package static let takesRecoveryKey: Self = Self("takes-recovery-key")
  package static let needsRecoveryChoice: Self = Self("needs-recovery-choice")
}
