import EnclaveCoding
import EnclaveCommandLine
import EnclaveKeychain

enum PasscodeCommand {
  static let command: Command = Command(
    "passcode", "Set, change or remove the passcode that this home's keys share.",
    details: "Each of these commands can be cut off at any point: the next one finishes or undoes the work.",
    subcommands: [set, change, remove])

  private static let set: Command = Command(
    "set", "Give this home a passcode.",
    details: """
      It asks twice, unless given a file, and leaves the home unlocked for 15 minutes. Keys that exist keep their \
      rules; new ones can ask for the passcode with --require or --accessible. A forgotten passcode cannot be \
      recovered. It exits 4 if the home has a passcode, and warns while the TPM has no lockout password.
      Items that apps stored through Apple's API move under the class that they asked for. It names those, and the \
      apps' keys, which stay as they are.
      """,
    parameters: [.newPasscodeFile, .output, .force],
    rules: [.outputNeedsJSON, .atMostOne([.passcodeFile, .newPasscodeFile])],
    examples: [.init("Set it from a file", "enclave passcode set --passcode-file passcode.txt")],
    action: runSet)

  private static let change: Command = Command(
    "change", "Change the passcode of every key at once.",
    details: """
      The TPM holds the passcode, so the old one then opens nothing, not even an old copy of a key's file. It also \
      revokes the tokens of earlier unlocks, and leaves the home as locked or unlocked as it was.
      """,
    parameters: [.newPasscodeFile, .output, .force], rules: [.outputNeedsJSON],
    examples: [
      .init(
        "Change it from a script", "enclave passcode change --passcode-file passcode.txt --new-passcode-file new.txt")
    ],
    action: runChange)

  private static let remove: Command = Command(
    "remove", "Remove the passcode, and so destroy every key that depends on it.",
    details: """
      It names those keys and asks on the terminal, unless given --yes. It does not need the passcode. Setting the \
      same passcode again brings no key back.
      Their files stay, and using them exits 12. Secrets, wallets and saved copies of keys that depend on it die too. \
      It confirms as 'key delete' does, and exits 3 if there is no passcode.
      First it offers to keep the items that apps stored through Apple's API, by binding them to the TPM alone. That \
      does take the passcode, or an unlocked home. With --yes it keeps them only if given --keep-items.
      """,
    parameters: [keepItems, .yes, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Start again after forgetting the passcode", "enclave passcode remove --yes")],
    action: runRemove)

  private static let keepItems: Parameter = .flag("--keep-items", "Keep apps' items that need no person, unguarded.")

  private static func runSet(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let (hasLockoutPassword, moved, unguarded) = try set(
      in: arguments.enclave(), arguments, context: arguments.context())
    try output.finish(report: [
      "passcode": .bool(true), "lockoutPassword": hasLockoutPassword.map(JSON.bool) ?? .null,
      "typable": .bool(!Untypable.wasSeen), "movedSecrets": moved.json, "unguardedSecrets": unguarded.json,
    ])
  }

  /// Sets the passcode, with the warnings that go with it.
  @discardableResult
  static func set(in enclave: Enclave, _ arguments: Arguments, context: AuthenticationContext) throws -> (
    hasLockoutPassword: Bool?, moved: [Keychain.Name], unguarded: [Keychain.Name]
  ) {
    if let key = try? enclave.keysWithUnrecordedPasscode().first {
      arguments.warn(
        "The key \(key) has a passcode in this TPM already, and will keep that one.",
        hint: "To make it this home's passcode instead, use that key once.")
    }
    try enclave.blocking.setPasscode(context: context)
    // The passcode is set by now, so a failure to ask must not look like a failure to set it.
    let hasLockoutPassword = try? enclave.blocking.status().hasLockoutPassword
    if hasLockoutPassword == false {
      arguments.warn(
        "The TPM has no lockout password, so anyone who can reach it can reset its count of wrong guesses.",
        hint: "Run 'enclave setup --lockout-password-out FILE', and keep that file off this machine.")
    }
    let (moved, unguarded) = guardItems(in: enclave, arguments)
    return (hasLockoutPassword, moved, unguarded)
  }

  private static func guardItems(in enclave: Enclave, _ arguments: Arguments) -> ([Keychain.Name], [Keychain.Name]) {
    let keychain = Keychain(enclave: enclave).blocking
    var (moved, unguarded): ([Keychain.Name], [Keychain.Name]) = ([], [])
    do {
      moved = try keychain.guardWaitingItems()
      unguarded = try keychain.unguardedItems().map(\.name)
    } catch {
      arguments.warn(EnclaveError(reporting: error).prefixed("The passcode is set, but apps' items may be unguarded."))
    }
    if !moved.isEmpty { arguments.warn("The passcode now guards \(moved.inWords).", hint: nil) }
    if !unguarded.isEmpty {
      arguments.warn(
        "Nothing but the TPM guards \(unguarded.inWords), whose rules cannot change.",
        hint: "Have each app make a new one.")
    }
    return (moved, unguarded)
  }

  private static func runChange(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    try arguments.enclave().blocking.changePasscode(context: arguments.context())
    try output.finish(report: ["changed": .bool(true), "typable": .bool(!Untypable.wasSeen)])
  }

  private static func runRemove(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let enclave = try arguments.enclave()
    let context = try arguments.context()
    guard try enclave.hasPasscodeRecord else {
      throw EnclaveError(.notFound, "The home \(enclave.home.printable) has no passcode to remove.")
    }
    let names = try enclave.keysNeedingPasscode()
    // Someone who has forgotten the passcode must be able to start again, whatever state the keychain is in.
    let keychain = try arguments.keychain()
    let listed = try? keychain.namesNeedingPasscode()
    if listed == nil {
      arguments.warn(
        "The keychain cannot be read, so the secrets that depend on the passcode are not named.",
        hint: "'enclave doctor' says why.")
    }
    let kept = try itemsToKeep(in: keychain, arguments)
    let keptNames = Set(kept.map(\.name))
    let secrets = (listed ?? []).filter { !keptNames.contains($0) }
    try arguments.confirm("Remove the passcode?", warning: loss(of: names) + loss(of: secrets))
    let wasHere = try keychain.movingBack(kept, context: context) {
      try enclave.blocking.removePasscode(context: context)
    }
    if !wasHere {
      arguments.warn(
        "The passcode is not in this TPM, so only the home's record of it was removed.",
        hint: "If its TPM has not been cleared, its keys still work there.")
    }
    try output.finish(report: [
      "removed": .bool(true), "destroyedKeys": .array((wasHere ? names : []).map(JSON.string)),
      "destroyedSecrets": (wasHere ? secrets : []).json, "keptSecrets": kept.map(\.name).json,
    ])
  }

  private static func itemsToKeep(in keychain: Keychain.Blocking, _ arguments: Arguments) throws -> [Keychain.Item] {
    guard !arguments.has(keepItems) else { return try keychain.itemsToMoveBack() }
    guard let items = try? keychain.itemsToMoveBack(), !items.isEmpty else { return [] }
    let offer = "Apps' items can be kept, bound to the TPM alone: \(items.map(\.name).inWords)."
    guard !arguments.has(.yes), let isAgreed = try arguments.answer(to: "Keep them?", after: offer, byDefault: true)
    else {
      arguments.warn(offer, hint: "That takes --keep-items. Without it they are destroyed.")
      return []
    }
    return isAgreed ? items : []
  }

  private static func loss(of secrets: [Keychain.Name]) -> String {
    guard !secrets.isEmpty else { return "" }
    return " In the keychain it destroys \(secrets.inWords); 'enclave secret export' can save them first."
  }

  private static func loss(of names: [String]) -> String {
    let stored =
      names.isEmpty
      ? "No stored key depends on it, but it destroys"
      : "It destroys the \(names.count == 1 ? "key" : "keys") \(names.listed(joiner: "and")). It also destroys"
    return """
      Removing the passcode cannot be undone, not even by setting the same one again. \(stored) every wallet, remembered vault key and \
      saved dataRepresentation that depends on the passcode, and such keys in any other home that shares it; those \
      are kept elsewhere and cannot be listed.
      """
  }
}

extension [Keychain.Name] {
  fileprivate var json: JSON { .array(map { .object($0.members) }) }

  fileprivate var inWords: String {
    (prefix(10).map(\.description) + (count > 10 ? ["\(count - 10) more"] : [])).listed(joiner: "and")
  }
}
