import EnclaveCoding
import EnclaveCommandLine
import EnclaveSystem
import EnclaveTPMStructures
import EnclaveWallet

enum WalletRescueCommands {
  static let backup: Command = Command(
    "backup", "Copy what a wallet holds to a file that a password alone opens.",
    details: """
      The backup is an age file, for 'wallet restore' or 'age -d' on any machine. No TPM limits guesses at its \
      password, so choose a long one. It does not follow later updates. Without its file, the password is asked for \
      twice. Writing to a terminal needs --armor.
      Even with --force it exits 4 rather than replace a keychain's export, or replace a backup with an empty one.
      """,
    parameters: [.wallet, .backupDestination, passwordFile, .armor, .expectKey, .force],
    examples: [
      .init("Back a wallet up", "enclave wallet backup coins.wallet --backup-password-file words.txt -o coins.backup")
    ],
    action: runBackup)

  static let restore: Command = Command(
    "restore", "Make a wallet on this TPM from another machine's wallet, or from a backup.",
    details: """
      A wallet takes its recovery key or security key, which is then its only way of rescue unless you choose otherwise. \
      A backup takes its \
      password, and a choice about recovery as for 'create'. Either is asked for if it has no file. The rules are not \
      carried over.
      A file from 'age -r' counts as a wallet, and one from 'age -p' as a backup. With --force, SOURCE and WALLET may \
      be one file. A rescue cannot check the device key's signature, so it takes no --expect-key.
      A wrong recovery key exits 1, a mistyped one 10, and a wrong password 5. A recovery key's file may have \
      comments, blank lines, CRLF, a byte-order mark, lower case, and several keys.
      """,
    parameters: [source, .newWallet] + secrets + AccessRules.wallet.parameters + RecoveryChoice.parameters + [
      .secondLock, .armor, .output, .replaceWallet,
    ],
    rules: secretRules + RecoveryChoice.rules + [.outputNeedsJSON],
    examples: [
      .init("With the recovery key", "enclave wallet restore coins.wallet new.wallet --recovery-file coins.recovery"),
      .init(
        "From a backup",
        "enclave wallet restore coins.backup new.wallet --backup-password-file words.txt --recovery-out new.recovery"),
    ],
    action: runRestore)

  static let check: Command = Command(
    "check", "Prove that a recovery key, a security key or a backup would rescue the contents.",
    details: "It decrypts all of SOURCE, and shows none of it. It needs no TPM. It fails as 'restore' would.",
    parameters: [source] + secrets + [.pinFile, .output, .force],
    rules: secretRules + [.needs(.pinFile, token), .outputNeedsJSON],
    examples: [.init("Try a recovery key", "enclave wallet check coins.wallet --recovery-file coins.recovery")],
    action: runCheck)

  private static let source: Parameter = .operand("SOURCE", "A wallet or a backup.", completion: .file).required
  private static let passwordFile: Parameter = .backupPasswordFile
  private static let recoveryFile: Parameter = .secretFile("--recovery-file", "the recovery key")
  private static let from: Parameter = .flag(
    "--from", value: "APP", "SOURCE is a password backup that this app wrote.", completion: .choices(["vivopay"]))
  private static let token: Parameter = .flag("--security-key", "Rescue with the FIDO2 token that is plugged in.")
  private static let secrets: [Parameter] = [recoveryFile, token, passwordFile, from]
  private static let secretRules: [Rule] = [
    .atMostOne([recoveryFile, passwordFile, token]), .atMostOne([recoveryFile, from, token]),
  ]

  private static func runBackup(_ arguments: Arguments) throws {
    let path = try arguments.backupPath()
    let given = try arguments.secret(passwordFile)
    let context = try arguments.context()
    let request = "The backup needs a password. Guesses at it have no limit, so choose a long one."
    try arguments.withWallet(arguments.readablePath(.wallet), "Backing up") { wallet in
      try Output.suggestingForce {
        try wallet.backUp(to: path, options: arguments.walletOptions, context: context) {
          try given ?? arguments.ask(for: .backupPassword, isNew: true, request, or: passwordFile)
        }
      }
    }
  }

  private static func runRestore(_ arguments: Arguments) throws {
    let accessControl = try AccessRules.wallet.accessControl(from: arguments)
    let securityKey = arguments.has(token) ? try arguments.securityKey() : nil
    let choice = try RecoveryChoice(arguments, securityKey: securityKey)
    let (source, secret) = try open(arguments, securityKey)
    if source.takesPassword && choice.recovery == nil { throw RecoveryChoice.missing }
    let target = try WalletTarget(new: arguments, choice)
    let passcode = try FirstPasscode(arguments, for: accessControl)
    let path = try arguments.readablePath(Self.source)
    // A pipe has nothing for a second reading.
    let old =
      Files.status(of: path)?.isRegularFile == true ? try? Wallet(path: path, enclave: arguments.enclave()).info() : nil
    let info = try arguments.withWallet(target.path, "Restoring", total: source.contentLength) {
      try $0.restore(
        from: source, accessControl: accessControl, recovery: choice.recovery, options: arguments.walletOptions,
        context: passcode.context
      ) {
        let secret = try secret()
        try passcode.setIfMissing()
        return secret
      }
    }
    if old?.hasSecondLock == true, !info.hasSecondLock, accessControl.rules.hasPassword {
      arguments.warn(
        "The new wallet has no second lock, which the old one had.", hint: "Restore it again with --second-lock.")
    }
    if choice.recovery == nil, source.recovery.count > 1 {
      arguments.warn(
        "The new wallet has only the way of rescue that was used, since nothing here could vouch for the others.",
        hint: "Give them all again to 'enclave wallet rekey'.")
    }
    try target.finish(info)
  }

  private static func runCheck(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let (source, secret) = try open(arguments, arguments.has(token) ? arguments.securityKey() : nil)
    let (length, isKeychainExport) = try Progress.reporting("Checking", total: source.contentLength) {
      try source.check(with: secret(), progress: $0)
    }
    arguments.advise("The \(source.takesPassword ? "password" : "key") works, and the whole file is intact.")
    if isKeychainExport {
      arguments.warn(
        "It holds a keychain's export, and not a wallet's contents.", hint: "Check that it is the right file.")
    }
    try output.finish(report: [
      "valid": .bool(true), "kind": .string(source.takesPassword ? "backup" : "wallet"), "length": .integer(length),
    ])
  }

  /// Reads the source's header and the secret's file now. Any prompt waits until `secret` is called.
  private static func open(_ arguments: Arguments, _ securityKey: SecurityKey?) throws -> (
    RescueSource, secret: () throws -> Wallet.RescueSecret
  ) {
    let isVivoPay = try arguments.choice(from) { $0 == "vivopay" ? true : nil } ?? false
    let password = isVivoPay ? Wallet.RescueSecret.vivoPayPassword : Wallet.RescueSecret.backupPassword
    let path = try arguments.readablePath(source)
    let source = try RescueSource(path, isVivoPay: isVivoPay)
    if securityKey != nil || !(source.takesPassword || arguments.has(passwordFile)) {
      try source.require(securityKey == nil ? .recoveryKey : .securityKey)
    }
    let given =
      try securityKey.map(Wallet.RescueSecret.securityKey) ?? arguments.secret(recoveryFile).map(
        Wallet.RescueSecret.recoveryKey)
      ?? arguments.secret(passwordFile).map(password)
    func ask() throws -> Wallet.RescueSecret {
      source.takesPassword
        ? password(try arguments.ask(for: .backupPassword, "The backup \(path) needs its password.", or: passwordFile))
        : try .recoveryKey(
          arguments.ask(
            for: .recoveryKey, "The wallet \(path) needs its recovery key, which starts with AGE-SECRET-KEY-1.",
            or: recoveryFile))
    }
    return (source, { try given ?? ask() })
  }
}
