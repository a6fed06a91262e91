import EnclaveCoding
import EnclaveCommandLine
import EnclaveSystem
import EnclaveTPMStructures
import EnclaveWallet

enum WalletWritingCommands {
  static let create: Command = Command(
    "create", "Make a wallet, under a new key inside the TPM.",
    details: """
      You have to choose about recovery, with --no-recovery or up to 16 of the other ways, any of which will rescue it. On a \
      terminal, it asks for a secret if there is no input, and helps to set the passcode if the home has none.
      The new key signs the wallet, so making it takes whatever opening it will. Input from a terminal is one line, \
      asked for twice and kept without its line end. Empty input makes the wallet, with a warning.
      With no choice about recovery it exits 2. If the home has no passcode, and there is no terminal or --no-prompt \
      or --passcode-file is given, it exits 12. If the passcode is another TPM's or a cleared one's, it exits 9 until \
      'passcode remove'. If WALLET exists it exits 4, and --force does not replace a TPM key or a recovery key.
      """,
    parameters: [.newWallet, .input] + AccessRules.wallet.parameters + RecoveryChoice.parameters + [
      .secondLock, .armor, allowEmpty, .output, .replaceWallet,
    ],
    rules: RecoveryChoice.rules + [.outputNeedsJSON],
    examples: [
      .init("Keep a seed behind the passcode", "enclave wallet create new.wallet seed.txt --recovery-out new.recovery"),
      .init(
        "On a server, where nobody types", "enclave wallet create new.wallet seed.txt --require none --no-recovery"),
    ],
    action: runCreate)

  static let update: Command = Command(
    "update", "Replace what a wallet holds.",
    details: """
      The device key, the rules and the ways of rescue stay. Backups and old copies keep the old contents.
      It reads its input as 'create' does, but before typed input it asks, unless given --yes. Input that is empty, or \
      one line end, exits 10 without --allow-empty, so that a failed pipe cannot erase a seed. Of two \
      updates at once, one wins whole.
      """,
    parameters: [.wallet, .input, allowEmpty, .yes, .expectKey, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Replace the contents", "enclave wallet update coins.wallet seed.txt")],
    action: runUpdate)

  static let rekey: Command = Command(
    "rekey", "Move a wallet to a new key inside the TPM.",
    details: """
      Each flag about rules replaces its own part of them, and the rest stay as they are. It keeps the ways of rescue \
      unless given a new choice, which replaces them all unless --keep-recovery is given too. Old copies of the wallet go on opening as they did.
      The thumbprint changes, and PCRs are bound to what they hold now. Where the wallet has an earlier passcode than \
      the home's, --passcode-file is that one, and --new-passcode-file the home's. --password-file serves both the old \
      key and the new, so to change a wallet's password, leave it out and answer the prompts.
      """,
    parameters: [.wallet] + newRules.parameters + RecoveryChoice.parameters + [
      keepRecovery, .secondLock, .noSecondLock, .armor, .newPasscodeFile, .expectKey, .output, .force,
    ],
    rules: RecoveryChoice.rules + [
      .atMostOne([keepRecovery, RecoveryChoice.none]), .atMostOne([.secondLock, .noSecondLock]), .outputNeedsJSON,
    ],
    examples: [.init("Change the recovery key too", "enclave wallet rekey coins.wallet --recovery-out new.recovery")],
    action: runRekey)

  private static let newRules: AccessRules = AccessRules(defaults: nil)
  private static let keepRecovery: Parameter = .flag(
    "--keep-recovery", "Add to the wallet's ways of rescue, and do not replace them.")
  private static let allowEmpty: Parameter = .flag("--allow-empty", "Accept empty input, and so erase the contents.")

  private static func emptiness(_ arguments: Arguments) -> Wallet.Options {
    arguments.has(allowEmpty) ? .allowingEmpty : []
  }

  private static func runCreate(_ arguments: Arguments) throws {
    let accessControl = try AccessRules.wallet.accessControl(from: arguments)
    let choice = try RecoveryChoice(arguments)
    guard let recovery = choice.recovery else { throw RecoveryChoice.missing }
    try refuseSwappedOperands(arguments)
    let target = try WalletTarget(new: arguments, choice)
    let passcode = try FirstPasscode(arguments, for: accessControl)
    let input = try WalletInput(arguments, afterFirstRead: passcode.setIfMissing)
    let info = try arguments.withWallet(target.path, "Encrypting", total: input.length) {
      try $0.create(
        input.contents, accessControl: accessControl, recovery: recovery,
        options: arguments.walletOptions.union(emptiness(arguments)),
        context: passcode.context)
    }
    try target.finish(info)
  }

  /// With --force, the plaintext that was meant as FILE would be lost.
  private static func refuseSwappedOperands(_ arguments: Arguments) throws {
    let path = try arguments.value(of: .wallet)
    guard let file = arguments[.input], (try? IrreplaceableFile(at: file)) == .wallet,
      Files.status(of: path)?.isRegularFile == true, try IrreplaceableFile(at: path) == nil
    else { return }
    throw EnclaveError(
      .alreadyExists, "\(path.printable) is not a wallet and \(file.printable) is one, so both were left alone.",
      hint: "The wallet comes first, and then the file with its contents.")
  }

  private static func runUpdate(_ arguments: Arguments) throws {
    let target = try WalletTarget(existing: arguments)
    if Files.isSamePlace(Input.path(for: arguments[.input]), target.path) {
      throw arguments.path.usageError(
        "The input is the wallet itself, which would bury the contents in a second wallet.")
    }
    let context = try arguments.context()
    let input = try WalletInput(arguments, replacing: target.path)
    try arguments.withWallet(target.path, "Encrypting", total: input.length) {
      try $0.update(input.contents, options: emptiness(arguments), context: context)
    }
    try target.output.finish(report: ["file": .string(target.path), "updated": .bool(true)])
  }

  private static func runRekey(_ arguments: Arguments) throws {
    let choice = try RecoveryChoice(arguments)
    let target = try WalletTarget(existing: arguments, choice)
    let old = try Wallet(path: target.path, enclave: arguments.enclave()).info()
    let wanted = try newRules.accessControl(from: arguments, succeeding: old.accessControl)
    let options = arguments.walletOptions.union(arguments.has(keepRecovery) ? .keepingRecovery : [])
    let accessControl = newRules.parameters.contains(where: arguments.has) ? wanted : nil
    let context = try arguments.context()
    let info = try arguments.withWallet(target.path, "Rekeying") {
      try $0.rekey(
        accessControl: accessControl, recovery: choice.recovery, options: options, context: context)
    }
    if choice.recovery != nil, !arguments.has(keepRecovery), !old.recovery.isEmpty {
      arguments.warn(
        "The wallet's earlier ways of rescue now open only its old copies.",
        hint: "--keep-recovery adds to them instead.")
    }
    if info.hasSecondLock, !old.hasSecondLock, old.accessControl.rules.hasPassword {
      arguments.warn(
        "Old copies of the wallet have the same password, and a broken TPM would let it be guessed cheaply from them.",
        hint: "Destroy them, or restore the wallet under a new password.")
    }
    arguments.advise("The device key is now \(info.keyThumbprint). Old copies of the wallet still open as they did.")
    try target.finish(info)
  }
}
