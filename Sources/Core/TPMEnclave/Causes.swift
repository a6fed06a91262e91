import EnclaveCrypto

// The causes for which a front end may have a hint of its own.
extension EnclaveError.Cause {
  package static let noHome: Self = Self("no-home")
  package static let otherTPM: Self = Self("other-tpm")
  package static let parentReplaced: Self = Self("parent-replaced")

  package static let noSuchKey: Self = Self("no-such-key")
  package static let keyInSimulator: Self = Self("key-in-simulator")
  package static let keyExists: Self = Self("key-exists")
  package static let keyHasOtherRules: Self = Self("key-has-other-rules")
  package static let foreignKeyFile: Self = Self("foreign-key-file")
  package static let cannotSign: Self = Self("cannot-sign")
  package static let cannotAgree: Self = Self("cannot-agree")
  package static let adoptedKeyHasPassword: Self = Self("adopted-key-has-password")
  package static let irreplaceableFile: Self = Self("irreplaceable-file")

  package static let needsNewPasscode: Self = Self("needs-new-passcode")
  package static let needsChangedPasscode: Self = Self("needs-changed-passcode")
  package static let needsNewPassword: Self = Self("needs-new-password")
  package static let needsOwnerPassword: Self = Self("needs-owner-password")
  package static let needsEndorsementPassword: Self = Self("needs-endorsement-password")
  package static let needsLockoutPassword: Self = Self("needs-lockout-password")
  package static let maybeNoPassword: Self = Self("maybe-no-password")
  package static let readingRefused: Self = Self("reading-refused")
  package static let wrongLockoutPassword: Self = Self("wrong-lockout-password")
  package static let refusedBefore: Self = Self("refused-before")

  package static let tokenReplaced: Self = Self("token-replaced")
  package static let recordedParentMissing: Self = Self("recorded-parent-missing")
  package static let recordedParentReplaced: Self = Self("recorded-parent-replaced")
  package static let presenceIsDown: Self = Self("presence-is-down")
  package static let passcodeExists: Self = Self("passcode-exists")
  package static let passcodeInOtherTPM: Self = Self("passcode-in-other-tpm")
  package static let unlockFailed: Self = Self("unlock-failed")
  package static let passcodeUnrecorded: Self = Self("passcode-unrecorded")
  package static let indexMissing: Self = Self("index-missing")
  package static let guessesUncounted: Self = Self("guesses-uncounted")
  package static let noLockoutPassword: Self = Self("no-lockout-password")

  package static let promptsAreOff: Self = Self("prompts-are-off")
  package static let presenceFault: Self = Self("presence-fault")
  package static let noEndorsementCertificate: Self = Self("no-endorsement-certificate")
  package static let enrollmentBroken: Self = Self("enrollment-broken")
  package static let noAttestationKey: Self = Self("no-attestation-key")
}
