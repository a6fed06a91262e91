import EnclaveTPMStructures

/// Finds or makes the key for each item that is written. Encrypting needs no TPM, so without these checks a value could
/// go to a key that will never open.
final class KeyChooser {
  private let enclave: Enclave
  private let store: ItemStore?
  private let context: AuthenticationContext?
  private var chosen: [AccessControl: EnclaveKey] = [:]

  init(_ enclave: Enclave, _ store: ItemStore?, context: AuthenticationContext?) {
    self.enclave = enclave
    self.store = store
    self.context = context
  }

  /// Items share a key only while it pins what a new key with their rules would. An item with a password has its own.
  func key(for accessControl: AccessControl, guarding name: Keychain.Name) throws -> EnclaveKey {
    let rules = AccessControl(accessControl.rules)
    if let key = chosen[rules] { return key }
    let candidates = rules.rules.hasPassword ? [] : try store?.sharedKeys().filter { $0.accessControl == rules } ?? []
    let key =
      try enclave.firstCurrent(among: candidates, context: context).map { try usable($0, guarding: name) }
      ?? enclave.blocking.createKey(for: "the secret \(name)", accessControl: rules, context: context)
    if !rules.rules.hasPassword { chosen[rules] = key }
    return key
  }

  func usable(_ key: EnclaveKey, guarding name: Keychain.Name) throws -> EnclaveKey {
    do {
      try key.guarding(name).checkUsable(context: context)
      try key.guarding(name).checkApprovable()
      return key
    } catch let error as EnclaveError where [.wrongTPM, .policyNotMet].contains(error.code) {
      guard error.code == .wrongTPM else {
        throw error.leading(hint: "Nothing was written. State the item's rules, which gives it a new key.")
      }
      throw error.leading(
        to: .keychainInOtherTPM,
        hint: "Nothing was written. After a clear, move keychain.sqlite out of the home to start afresh.")
    }
  }
}
