import FoundationEssentials

extension KeyStore {
  /// The blocking forms of a store's operations.
  public struct Blocking: Sendable {
    let store: KeyStore

    /// Makes a key inside the TPM and stores it. A key of that name is never replaced.
    @discardableResult
    public func create(
      _ name: String, accessControl: AccessControl = .privateKeyUsage, usage: KeyUsage = .all,
      context: AuthenticationContext? = nil
    ) throws -> EnclaveKey {
      try store.requireAbsent(name)
      let file = try store.enclave.makeKey(named: name, accessControl: accessControl, usage: usage, context: context)
      return try store.add(file, as: name)
    }

    /// Returns the key of that name, making it only if there definitely is none.
    @discardableResult
    public func createIfMissing(
      _ name: String, accessControl: AccessControl = .privateKeyUsage, usage: KeyUsage = .all,
      context: AuthenticationContext? = nil
    ) throws -> EnclaveKey {
      do {
        return try create(name, accessControl: accessControl, usage: usage, context: context)
      } catch let error as EnclaveError where error.code == .alreadyExists {
        let key = try store.load(name)
        guard key.accessControl.rules == accessControl.rules, key.usage == usage, !key.file.hasForeignPassword else {
          throw EnclaveError(
            .alreadyExists, "The key \"\(name)\" exists with another access control or usage, and was left alone.",
            cause: .keyHasOtherRules, facts: key.facts, hint: "Ask for what it has, or choose another name.")
        }
        // Its passcode may have been removed since, and nobody should go on encrypting to a dead key.
        if [.adoptable, .earlier].contains(key.passcodeStanding) { try key.checkUsable(context: context) }
        return key
      }
    }

    /// Stores another tool's `TSS2 PRIVATE KEY` file, or a `dataRepresentation`, once it has loaded in this TPM.
    @discardableResult
    public func adopt(_ name: String, keyFile: some DataProtocol, context: AuthenticationContext? = nil) throws
      -> EnclaveKey
    {
      try store.requireAbsent(name)
      return try store.add(store.enclave.adoptKey(Data(keyFile), context: context), as: name)
    }
  }
}
