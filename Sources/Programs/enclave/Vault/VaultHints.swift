import EnclaveVault

extension Hint {
  var forVault: String? {
    switch cause {
    case .noVault: "Make one with `enclave vault init`, or let the sync finish."
    case .needsPassphrase: "Pass it with --passphrase-file."
    case .needsChangedPassphrase: "Pass it with --new-passphrase-file."
    case .wrongPassphrase: "`enclave vault hint` shows its hint."
    case .rememberedKeyFailed: adding("Pass it with --passphrase-file.")
    case .rememberedKeyDamaged: "Run `enclave vault remember` again, or `enclave vault forget`."
    case .vaultForked: "Join them with `enclave vault change-passphrase`, giving both."
    case .underOtherPassphrase: "Give that one too, or join them with `enclave vault change-passphrase`."
    case .noSuchNote: "See `enclave vault list`."
    case .noteDeleted: "`enclave vault history` lists what it held."
    case .noSuchRevision: "See `enclave vault history`."
    case .revisionMissing:
      "Let the sync finish. If it is lost for good, read with --revision, and put or delete with a --base for each."
    case .noteInConflict: "Read each with --revision. The next `enclave vault put` settles it."
    case .tooManyParents: "Name some with --base."
    case .noteEmptied: "If whatever fed it failed, read that with `enclave vault get --revision`, and put it back."
    default: nil
    }
  }
}
