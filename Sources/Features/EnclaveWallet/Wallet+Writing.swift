import EnclaveAge
import EnclaveSystem

extension Wallet.Blocking {
  /// Makes the wallet, under a new device key. It authenticates, because that key signs what it protects.
  @discardableResult
  public func create(
    _ contents: Wallet.Contents, accessControl: AccessControl = .userPresence, recovery: Wallet.Recovery,
    options: Wallet.Options = [], context: AuthenticationContext? = nil
  ) throws -> Wallet.Info {
    let secondLock = try options.wantsSecondLock(with: accessControl)
    let draft = try WalletDraft(wallet, recovery: recovery, options: options)
    let (isEmpty, payload) = try contents.start()
    if isEmpty, try Files.exists(wallet.path) { try options.requireAllowingEmpty() }
    try AuthenticationContext.askingOnce(context) {
      try draft.begin(newKeyWith: accessControl, secondLock: secondLock, context: $0)
    }
    return try draft.finish(with: payload)
  }

  /// Replaces the contents, and keeps the device key and the recovery key. Empty contents need `allowingEmpty`.
  public func update(_ contents: Wallet.Contents, options: Wallet.Options = [], context: AuthenticationContext? = nil)
    throws
  {
    let old = try DeviceFile(wallet)
    let draft = try WalletDraft(wallet, recovery: nil, options: options, succeeding: old)
    let (isEmpty, payload) = try contents.start()
    if isEmpty { try options.requireAllowingEmpty() }
    try AuthenticationContext.askingOnce(context, approvalReuse: .seconds(10)) { context in
      let (rescuers, lock) = try old.unlock(context: context)
      draft.keptRescuers = rescuers
      try draft.begin(with: old.info.key, lock: lock, context: context)
    }
    // After another update either may win. After a rekey, this one would bring back a key that the user gave up.
    try draft.finish(with: payload) { $0.info.keyThumbprint == old.info.keyThumbprint }
  }

  /// Moves the wallet to a new device key. It keeps the access control and the recovery key unless given new ones.
  @discardableResult
  public func rekey(
    accessControl: AccessControl? = nil, recovery: Wallet.Recovery? = nil, options: Wallet.Options = [],
    context: AuthenticationContext? = nil
  ) throws -> Wallet.Info {
    let old = try DeviceFile(wallet)
    let accessControl = accessControl ?? old.info.accessControl
    let secondLock = try options.wantsSecondLock(with: accessControl, hadOne: old.info.hasSecondLock)
    let draft = try WalletDraft(wallet, recovery: recovery, options: options, succeeding: old)
    try AuthenticationContext.askingOnce(context) { context in
      draft.keptRescuers = try old.unlock(context: context).rescuers
      guard old.info.key.usesEarlierPasscode else {
        return try draft.begin(newKeyWith: accessControl, secondLock: secondLock, context: context)
      }
      // The passcode that opened the old key would be a wrong guess at the home's, which the new key gets.
      do {
        try draft.begin(newKeyWith: accessControl, secondLock: secondLock, context: context?.takingNewPasscode)
      } catch let error as EnclaveError where error.code == .authenticationRequired {
        throw error.leading(
          to: .rekeyNeedsPasscode, hint: "The new key takes this home's passcode. Give that as the new passcode.")
      }
    }
    return try draft.finish(with: old.payload) { $0.reader.stanzas == old.reader.stanzas }
  }

  /// Makes the wallet, under a new device key, from another machine's wallet or from a backup.
  @discardableResult
  public func restore(
    from source: String, using secret: Wallet.RescueSecret, accessControl: AccessControl = .userPresence,
    recovery: Wallet.Recovery? = nil, options: Wallet.Options = [], context: AuthenticationContext? = nil
  ) throws -> Wallet.Info {
    try restore(
      from: RescueSource(source, isVivoPay: secret.isVivoPay), accessControl: accessControl, recovery: recovery,
      options: options, context: context
    ) { secret }
  }

  /// Calls `secret` only once all else is known to be in order.
  @discardableResult
  package func restore(
    from source: RescueSource, accessControl: AccessControl, recovery: Wallet.Recovery?, options: Wallet.Options,
    context: AuthenticationContext?, secret: () throws -> Wallet.RescueSecret
  ) throws -> Wallet.Info {
    guard recovery != nil || !source.takesPassword else {
      throw EnclaveError(
        .invalidArgument, "A backup has no recovery key to keep, so the new wallet needs a choice about recovery.",
        cause: .needsRecoveryChoice, hint: "Choose a new recovery key, a recipient, or none.")
    }
    let secondLock = try options.wantsSecondLock(with: accessControl)
    let draft = try WalletDraft(wallet, recovery: recovery, options: options)
    let mayLoseContents = try IrreplaceableFile(at: wallet.path) == .wallet && (try? wallet.info())?.contentLength != 0
    let rescued = try source.unlock(with: secret()) { start in
      if mayLoseContents { try requireFitToReplaceWallet(start, options) }
    }
    draft.keptRescuers = rescued.rescuer.map { [$0] } ?? []
    try AuthenticationContext.askingOnce(context) {
      try draft.begin(newKeyWith: accessControl, secondLock: secondLock, context: $0)
    }
    return try draft.finish(with: rescued.payload)
  }

  private func requireFitToReplaceWallet(_ start: UnsafeRawBufferPointer, _ options: Wallet.Options) throws {
    let isExport = BackupKind(contentsStartingWith: start) == .keychain
    guard isExport || (start.isEmpty && !options.contains(.allowingEmpty)) else { return }
    let fault = isExport ? "a keychain's export" : "empty"
    throw EnclaveError(
      .alreadyExists, "What was to be restored is \(fault), so \(wallet.label) was left alone.",
      cause: .backupWouldBeLost, hint: "Check that it is the right file, or restore it under another name.")
  }

  /// Proves that `secret` would rescue all of a wallet or backup. It needs no TPM, and shows no plaintext.
  public static func check(_ source: String, using secret: Wallet.RescueSecret) throws {
    try RescueSource(source, isVivoPay: secret.isVivoPay).check(with: secret)
  }
}

extension Wallet.Options {
  fileprivate func requireAllowingEmpty() throws {
    guard !contains(.allowingEmpty) else { return }
    throw EnclaveError(
      .malformedInput, "The new contents are empty, so the wallet was left alone.",
      cause: .emptyContents, hint: "Whatever feeds them may have failed.")
  }
}
