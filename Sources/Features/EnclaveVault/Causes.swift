import EnclaveCrypto

// The causes for which a front end may have a hint of its own.
extension EnclaveError.Cause {
  package static let noVault: Self = Self("no-vault")
  package static let needsPassphrase: Self = Self("needs-passphrase")
  package static let needsChangedPassphrase: Self = Self("needs-changed-passphrase")
  package static let wrongPassphrase: Self = Self("wrong-passphrase")
  package static let rememberedKeyFailed: Self = Self("remembered-key-failed")
  package static let rememberedKeyDamaged: Self = Self("remembered-key-damaged")
  package static let vaultForked: Self = Self("vault-forked")
  package static let underOtherPassphrase: Self = Self("under-other-passphrase")

  package static let noSuchNote: Self = Self("no-such-note")
  package static let noteDeleted: Self = Self("note-deleted")
  package static let noSuchRevision: Self = Self("no-such-revision")
  package static let revisionMissing: Self = Self("revision-missing")
  package static let noteInConflict: Self = Self("note-in-conflict")
  package static let tooManyParents: Self = Self("too-many-parents")
  package static let noteEmptied: Self = Self("note-emptied")
  package static let fileRemoved: Self = Self("file-removed")
}
