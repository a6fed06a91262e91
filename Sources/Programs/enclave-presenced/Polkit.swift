import EnclavePresence
import EnclavePresenceService
import EnclaveSystem

/// The system's own prompt, which takes whatever the machine's polkit takes: a password, a finger or a security key.
enum Polkit {
  private enum Status {
    static let authorized: Int32 = 0
    static let refused: Int32 = 1
    static let needsPrompt: Int32 = 2
    static let dismissed: Int32 = 3
  }

  private static let program: String = "/usr/bin/pkcheck"
  private static let action: String = "org.swift-tpm-enclave.approve"
  private static let actionFolders: [String] = ["/usr/share", "/usr/local/share", "/etc"].map {
    $0 + "/polkit-1/actions"
  }

  static func requireOffered(to caller: PresenceCaller) throws {
    guard caller.user != 0 else {
      throw PresenceDenial(.unavailable, "polkit approves root without a prompt, so root's keys use the passcode.")
    }
    guard try Files.exists(program) else {
      throw PresenceDenial(.unavailable, "polkit is not installed: there is no \(program).")
    }
    guard actionFolders.contains(where: { (try? Files.exists("\($0)/\(action).policy")) == true }) else {
      throw PresenceDenial(.unavailable, "The polkit action \(action) is not installed.")
    }
  }

  static func authenticate(_ prompt: PresencePrompt) throws {
    let caller = prompt.caller
    try requireOffered(to: caller)
    // The start time and user keep another process that gets this ID from being taken for the caller.
    let check = ChildProcess.endingWithThisThread([
      program, "--action-id", action, "--process", "\(caller.process),\(caller.startTime),\(caller.user)",
      "-d", "prompt", prompt.text,
    ])
    // A rule that lets administrators do anything, or a remembered password, would pass with nobody present.
    switch try Subprocess.run(check) {
    case Status.needsPrompt: break
    case Status.authorized:
      throw PresenceDenial(.unavailable, "A polkit rule approves \(action) without a prompt, which proves no presence.")
    case Status.refused: throw PresenceDenial(.unavailable, "A polkit rule denies \(action) to this user.")
    case let status: throw failure(status)
    }
    switch try Subprocess.run(check + ["--allow-user-interaction"]) {
    case Status.authorized: return
    case Status.refused: throw PresenceDenial(.refused, "The system's authentication failed.")
    case Status.needsPrompt: throw PresenceDenial(.noAgent, "There is no polkit agent to show the system's prompt.")
    case Status.dismissed: throw PresenceDenial(.cancelled, "The system's prompt was cancelled.")
    case let status: throw failure(status)
    }
  }

  private static func failure(_ status: Int32) -> PresenceDenial {
    PresenceDenial(.unavailable, "polkit could not be asked: pkcheck ended with status \(status). Is polkitd running?")
  }
}
