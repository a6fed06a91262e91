import EnclaveTPMStructures
import TPMEnclave

/// Finds or makes the key for each item that is written. Encrypting needs no TPM, so without these checks a value could
/// go to a key that will never open.
final class KeyChooser {
  private let enclave: Enclave
  private let classKeys: ClassKeyCache
  private let store: ItemStore?
  private let context: AuthenticationContext?
  private var chosen: [AccessControl: Recipient] = [:]

  init(_ keychain: Keychain.Blocking, _ store: ItemStore?, context: AuthenticationContext?) {
    enclave = keychain.enclave
    classKeys = keychain.classKeys
    self.store = store
    self.context = context
  }

  /// Items share a key only while it pins what a new key with their rules would. An item with a password has its own.
  func recipient(for accessControl: AccessControl, guarding name: Keychain.Name) throws -> Recipient {
    let rules = AccessControl(accessControl.rules)
    if let recipient = chosen[rules] { return recipient }
    let candidates = rules.rules.hasPassword ? [] : try store?.sharedKeys().filter { $0.accessControl == rules } ?? []
    let key =
      try firstWorking(among: candidates, guarding: name)
      ?? enclave.blocking.createKey(for: "the secret \(name)", accessControl: rules, usage: .agree, context: context)
    let recipient = Recipient(key: key, classKey: try classKey(under: key))
    if !rules.rules.hasPassword { chosen[rules] = recipient }
    return recipient
  }

  /// For an item that keeps its key.
  func recipient(keeping key: EnclaveKey, guarding name: Keychain.Name) throws -> Recipient {
    try Recipient(key: usable(key, guarding: name), classKey: classKey(under: key))
  }

  /// One that is damaged or forged is passed over. Items that need a person have none, and are opened one by one.
  private func classKey(under key: EnclaveKey) throws -> ClassKey? {
    guard !key.needsPerson else { return nil }
    for candidate in try store?.classKeys(of: key) ?? [] {
      do {
        try classKeys.requireAuthentic(candidate, for: key, context: context)
        return candidate
      } catch let error as EnclaveError where error.concernsOneItem {}
    }
    return try ClassKey(newFor: key, context: context)
  }

  /// A key that is damaged or stranded is passed over. But a keychain that has no key in this TPM is taken to be
  /// pointed at the wrong one.
  private func firstWorking(among candidates: [EnclaveKey], guarding name: Keychain.Name) throws -> EnclaveKey? {
    var untried = candidates
    while let key = try enclave.firstCurrent(among: untried, context: context) {
      do {
        return try usable(key, guarding: name)
      } catch let error as EnclaveError where error.concernsOneItem {
        if error.code == .wrongTPM, try !isForThisTPM() { throw error }
        untried.removeAll { $0.tpmName == key.tpmName }
      }
    }
    return nil
  }

  private func isForThisTPM() throws -> Bool {
    let keys = try store?.readableKeys() ?? []
    return try keys.isEmpty
      || keys.contains { key in
        do {
          try key.checkUsable(context: context)
          return true
        } catch let error as EnclaveError where error.concernsOneItem {
          return error.code != .wrongTPM
        }
      }
  }

  private func usable(_ key: EnclaveKey, guarding name: Keychain.Name) throws -> EnclaveKey {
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
        hint:
          "Nothing was written. Check that this is the right TPM; after a clear, move keychain.sqlite out of the home to start afresh."
      )
    }
  }
}

/// Asks the TPM once for each passcode whether it is gone.
final class LostPasscodes {
  private var answers: [[UInt8]: Bool] = [:]

  func includes(_ key: EnclaveKey) throws -> Bool {
    guard let passcode = key.pinnedIndices?.passcode.name else { return false }
    let answer = try answers[passcode] ?? key.hasLostPasscode()
    answers[passcode] = answer
    return answer
  }
}
