import EnclaveKeychain

extension Hint {
  var forKeychain: String? {
    switch cause {
    case .noSuchSecret: "See `enclave secret list`."
    case .secretHasOtherRules: adding("See `enclave secret list`.")
    case .importWouldReplace: adding("Add --force to replace such items.")
    case .notAnExport: "A wallet's backup goes to `enclave wallet restore`."
    case .keychainInOtherTPM:
      "Nothing was written. Check --tpm; after a clear, move keychain.sqlite out of the home to start afresh."
    default: nil
    }
  }
}
