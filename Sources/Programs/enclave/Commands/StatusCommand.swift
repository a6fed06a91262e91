import EnclaveCoding
import EnclaveCommandLine
import TPMEnclave

enum StatusCommand {
  static let command: Command = Command(
    "status", "Show the TPM, the tries left, the passcode, the lock state and the presence service.",
    details: """
      It spends no try. If the TPM cannot be reached, it says why and exits 8.
      It shows the TPM's address, kind, manufacturer and firmware, whether it has an owner and a lockout password, how \
      fast tries come back, the storage parent and the home.
      """,
    parameters: [.output, .force],
    examples: [.init("See whether this machine's TPM can be used", "enclave status")],
    action: run)

  private static func run(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let enclave = try arguments.enclave()
    let status = try enclave.blocking.status()
    let parent = status.storageParent?.handleText
    let presence = try enclave.presenceStatus()
    let login = Result { try enclave.login() }
    let rows =
      [
        ["TPM:", enclave.tpm.printable + (enclave.didFallBack ? ", since this machine has none" : "")],
        ["Kind:", kind(status)],
        ["Manufacturer:", status.manufacturer.printable], ["Firmware:", status.firmwareVersion],
        ["Owner password:", status.hasOwnerPassword ? "set" : "not set"],
        ["Lockout password:", status.hasLockoutPassword ? "set" : "not set; 'enclave setup' sets one"],
        ["Tries left:", tries(status)],
        ["Storage parent:", parent ?? "none yet; the first 'enclave key create' makes one"],
        ["Home:", enclave.home.printable], ["Passcode:", passcode(status)], ["Lock state:", lockState(status)],
        ["Login:", self.login(login)],
      ] + presenceRows(presence)
    try output.finish(
      report: [
        "tpm": .string(enclave.tpm), "fellBack": .bool(enclave.didFallBack), "software": .bool(status.isSoftware),
        "virtual": .bool(status.isVirtual),
        "manufacturer": .string(status.manufacturer), "firmware": .string(status.firmwareVersion),
        "ownerPassword": .bool(status.hasOwnerPassword), "storageParent": JSON(parent), "home": .string(enclave.home),
        "lockoutPassword": .bool(status.hasLockoutPassword), "lockedOut": .bool(status.isLockedOut),
        "triesLeft": .integer(status.triesLeft), "maximumTries": .integer(status.maximumTries),
        "recoverySeconds": JSON(seconds: status.recoveryInterval), "passcode": .bool(status.isPasscodeSet),
        "passcodeProblem": status.passcodeProblem.map { $0.json(status: $0.code.exitStatus) } ?? .null,
        "unlocked": .bool(status.isUnlocked), "unlockSeconds": JSON(seconds: status.unlockRemaining),
        "lockInDoubt": .bool(status.isLockInDoubt), "unlockedSinceBoot": .bool(status.wasUnlockedSinceBoot),
        "login": .bool((try? login.get()) != nil), "loginProblem": JSON((try? login.get())?.problem?.rawValue),
        "presenceService": .bool(presence.isRunning),
        "systemPrompt": .bool(presence.systemPromptProblem == nil), "biometry": .bool(presence.biometryProblem == nil),
      ], text: Layout.table(rows))
  }

  private static func login(_ login: Result<Login?, any Error>) -> String {
    do {
      guard let login = try login.get() else { return "does not unlock; 'enclave login enable' turns that on" }
      return login.problem?.error.commandDescription.printable ?? "unlocks the home"
    } catch {
      return "unknown. \(EnclaveError(reporting: error).commandDescription.printable)"
    }
  }

  private static func kind(_ status: Enclave.Status) -> String {
    if status.isVirtual { return "virtual, so its keys are as safe as the host and its snapshots" }
    return status.isSoftware ? "software, which gives keys no hardware protection" : "hardware"
  }

  private static func presenceRows(_ presence: PresenceStatus) -> [[String]] {
    guard presence.isRunning else {
      let state = presence.problem.map { "unusable. \($0.commandDescription.printable)" }
      return [["Presence service:", state ?? "none, so user presence means the passcode"]]
    }
    func state(_ problem: EnclaveError?) -> String { problem.map { "no. \($0.message.printable)" } ?? "available" }
    return [
      ["Presence service:", "running at \(presence.socket.printable)"],
      ["System prompt:", state(presence.systemPromptProblem)], ["Fingerprints:", state(presence.biometryProblem)],
    ]
  }

  private static func tries(_ status: Enclave.Status) -> String {
    let count =
      "\(status.triesLeft) of \(status.maximumTries)" + (status.isLockedOut ? ", so the TPM is locked out" : "")
    // With an interval of zero, a TPM does not count wrong guesses at all.
    guard status.recoveryInterval > .zero else { return count + "; wrong guesses are not counted" }
    return count + "; one comes back every \(status.recoveryInterval.inWords)"
  }

  private static func passcode(_ status: Enclave.Status) -> String {
    if let problem = status.passcodeProblem { return "unusable. \(problem.commandDescription.printable)" }
    return status.isPasscodeSet ? "set" : "not set; 'enclave passcode set' sets one"
  }

  private static func lockState(_ status: Enclave.Status) -> String {
    if status.isUnlocked { return "unlocked" + (status.unlockRemaining.map { ", for another \($0.inWords)" } ?? "") }
    if let problem = status.lockProblem { return "unknown. \(problem.commandDescription.printable)" }
    if status.isLockInDoubt { return "in doubt: some token may still work; run 'enclave lock'" }
    guard status.isPasscodeSet else { return "none without a passcode" }
    return status.wasUnlockedSinceBoot ? "locked; after-first-unlock keys work" : "locked, and not unlocked since boot"
  }
}
