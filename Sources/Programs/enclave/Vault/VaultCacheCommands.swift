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
    action: VaultRun.action(runRemember))

  private static let unlock: Command = Command(
    "unlock", "Keep the vault open until 'vault lock', a reboot or the auto-lock time.",
    details: "It authenticates even if the vault is unlocked already, as 'remember' and 'change-passphrase' do.",
    parameters: [.vault] + shared,
    rules: [.outputNeedsJSON], examples: [.init("Unlock it", "enclave vault unlock notes")],
    action: VaultRun.action(runUnlock))

  private static let lock: Command = Command(
    "lock", "End an unlock.",
    details: "If none of the vault's records can be read, it ends the unlocks that it can find, and fails.",
    parameters: [.vault] + shared, rules: [.outputNeedsJSON],
    examples: [.init("Lock it", "enclave vault lock notes")], action: VaultRun.action(opensVault: false, runLock))

  private static let forget: Command = Command(
    "forget", "Lock the vault, and delete what 'vault remember' kept.",
    details: """
      Make sure that you know the passphrase: nothing else opens the vault here afterwards. If a record cannot be \
      read, it deletes what it can find, and fails if a key that may be this vault's remains.
      """,
    parameters: [.vault] + shared, rules: [.outputNeedsJSON],
    examples: [.init("Forget it", "enclave vault forget notes")], action: VaultRun.action(opensVault: false, runForget))

  private static func runRemember(_ run: VaultRun) throws {
    let accessControl = try rules.accessControl(from: run.arguments)
    let duration = try run.arguments.duration(autoLock) ?? Vault.defaultAutoLock
    let key = try run.vault.blocking.rememberUnderNewKey(accessControl: accessControl, autoLock: duration)
    run.arguments.warnOfWeakRules(in: key)
    try run.finish(report: ["remembered": .bool(true), "autoLockSeconds": JSON(seconds: duration)])
  }

  private static func runUnlock(_ run: VaultRun) throws {
    let duration = try run.vault.blocking.unlock()
    try run.finish(report: ["unlocked": .bool(true), "unlockSeconds": JSON(seconds: duration)])
  }

  private static func runLock(_ run: VaultRun) throws {
    try run.vault.lock()
    try run.finish(report: ["unlocked": .bool(false)])
  }

  private static func runForget(_ run: VaultRun) throws {
    let wasRemembered = try run.vault.forget()
    try run.finish(report: ["forgotten": .bool(wasRemembered)])
  }
}
