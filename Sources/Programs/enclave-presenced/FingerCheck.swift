internal import CEnclavePAM
import EnclavePresence
import EnclavePresenceService
import EnclaveSystem
import Glibc

/// One run of pam_fprintd. PAM cannot be interrupted, so it runs in a copy of this program that can be killed.
enum FingerCheck {
  /// What makes this program that copy. It holds no key, and only reports to whoever started it.
  static let argument: String = "__check-finger"
  static let lister: String = "/usr/bin/fprintd-list"

  /// Added to the outcome, so that no ordinary exit status reads as a verdict.
  private static let statusBase: Int32 = 80
  /// fprintd takes a moment to free the reader after a prompt was withdrawn.
  private static let patience: Duration = .seconds(2)

  static func runAsChild(for account: String) -> Never {
    let isSound = (try? PAMService.requireFingerprintAlone()) != nil
    exit(status(isSound ? enclave_pam_authenticate(PAMService.folder, PAMService.name, account) : .broken))
  }

  /// Returns only if an enrolled finger was presented.
  static func run(for account: String, notify: (String) -> Void) throws {
    let deadline = Deadline(after: patience)
    while true {
      try PAMService.requireFingerprintAlone()
      var messages: Set<String> = []
      let result = try Subprocess.run(["/proc/self/exe", argument, account]) {
        messages.insert($0)
        notify($0)
      }
      switch result {
      case status(.approved): return
      case status(.refused): throw mismatch
      case status(.undecided) where messages.isEmpty: try requireReader(for: account)
      case status(.undecided): throw denial(after: messages)
      case status(.wantedInput):
        throw PresenceDenial(.unavailable, "\(PAMService.path) asked for a password, which is no fingerprint.")
      default: throw PresenceDenial(.unavailable, "PAM could not run pam_fprintd. Is libpam-fprintd installed?")
      }
      guard !deadline.hasPassed else {
        throw PresenceDenial(
          .unavailable, "The fingerprint reader is in use, or the service was started by hand in a remote session.")
      }
      Deadline(after: .milliseconds(200)).sleep()
    }
  }

  private static func status(_ outcome: EnclavePAMOutcome) -> Int32 { statusBase + Int32(clamping: outcome.rawValue) }

  private static let mismatch: PresenceDenial = PresenceDenial(.refused, "The fingerprint was not recognised.")

  /// pam_fprintd has one code for all of these, and only its words tell them apart.
  private static func denial(after messages: Set<String>) -> PresenceDenial {
    if messages.contains("Failed to match fingerprint") { return mismatch }
    return messages.contains("Verification timed out")
      ? PresenceDenial(.unavailable, "No finger was put on the reader in time.")
      : PresenceDenial(.unavailable, "The fingerprint reader failed, or was unplugged.")
  }

  /// pam_fprintd gives up without a word if there is no reader, no print for it, or another user of it.
  private static func requireReader(for account: String) throws {
    var hasPrint = false
    guard try Subprocess.run([lister, account], onLine: { hasPrint = hasPrint || $0.hasPrefix(" - #") }) == 0 else {
      throw PresenceDenial(.unavailable, "There is no fingerprint reader, or fprintd cannot be reached.")
    }
    guard hasPrint else {
      throw PresenceDenial(.notEnrolled, "The user \(account) has no fingerprint enrolled on the reader that is here.")
    }
  }
}
