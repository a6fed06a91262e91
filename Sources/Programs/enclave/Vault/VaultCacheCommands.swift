import EnclaveCoding
import EnclaveCommandLine
import EnclaveVault

enum VaultCacheCommands {
  static let all: [Command] = [remember, unlock, lock, forget]

  private static let rules: AccessRules = AccessRules(defaults: .userPresence)
  private static let autoLock: Parameter = .flag(
    "--auto-lock", value: "TIME", "How long an unlock lasts. The default is 5m.")
  private static let shared: [Parameter] = [.passphraseFile, .output, .force]

  private static let remember: Command = Command(
    "remember", "Let this machine open the vault without its passphrase.",
    details: "The vault's key is wrapped to a key in the TPM, and kept in the home. The passphrase is never stored.",
    parameters: [.vault] + rules.parameters + [autoLock] + shared, rules: [.outputNeedsJSON],
    examples: [.init("Open it with a touch from now on", "enclave vault remember notes --auto-lock 10m")],
    action: runRemember)

  private static let unlock: Command = Command(
    "unlock", "Keep the vault open until 'vault lock', a reboot or the auto-lock time.",
    details: "It authenticates even if the vault is unlocked already, as 'remember' and 'change-passphrase' do.",
    parameters: [.vault] + shared,
    rules: [.outputNeedsJSON], examples: [.init("Unlock it", "enclave vault unlock notes")], action: runUnlock)

  private static let lock: Command = Command(
    "lock", "End an unlock.", parameters: [.vault] + shared, rules: [.outputNeedsJSON],
    examples: [.init("Lock it", "enclave vault lock notes")], action: runLock)

  private static let forget: Command = Command(
    "forget", "Lock the vault, and delete what 'vault remember' kept.",
    details: "Make sure that you know the passphrase: nothing else opens the vault here afterwards.",
    parameters: [.vault] + shared, rules: [.outputNeedsJSON],
    examples: [.init("Forget it", "enclave vault forget notes")], action: runForget)

  private static func runRemember(_ arguments: Arguments) throws {
    let (output, accessControl) = (try Output(arguments), try rules.accessControl(from: arguments))
    let duration = try arguments.duration(autoLock) ?? Vault.defaultAutoLock
    try arguments.vault().blocking.remember(accessControl: accessControl, autoLock: duration)
    try output.finish(report: ["remembered": .bool(true), "autoLockSeconds": JSON(seconds: duration)])
  }

  private static func runUnlock(_ arguments: Arguments) throws {
    let (output, duration) = (try Output(arguments), try arguments.vault().blocking.unlock())
    try output.finish(report: ["unlocked": .bool(true), "unlockSeconds": JSON(seconds: duration)])
  }

  private static func runLock(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    try arguments.vault().lock()
    try output.finish(report: ["unlocked": .bool(false)])
  }

  private static func runForget(_ arguments: Arguments) throws {
    let (output, wasRemembered) = (try Output(arguments), try arguments.vault().forget())
    try output.finish(report: ["forgotten": .bool(wasRemembered)])
  }
}
