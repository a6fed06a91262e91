internal import CEnclavePAM
import EnclaveCrypto
import EnclavePresence
import EnclavePresenceService
import EnclaveSystem
import Glibc

/// One run of pam_fprintd. PAM cannot be interrupted, so it runs in a copy of this program that can be killed.
enum FingerCheck {
  /// What makes this program that copy. It holds no key, and only reports to whoever started it.
  static let argument: String = "__check-finger"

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
      let reader = try FingerprintReader()
      let result = try Subprocess.run(["/proc/self/exe", argument, account], onLine: notify)
      switch result {
      case status(.approved): return
      case status(.refused): throw FingerprintReader.mismatch
      case status(.undecided): try reader.explainUndecidedCheck(of: account)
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
}

/// The PAM file that checks a finger.
enum PAMService {
  static let folder: String = "/etc/pam.d"
  static let name: String = "enclave-biometry"
  static let path: String = "\(folder)/\(name)"

  private static let rule: [Substring] = ["auth", "required", "pam_fprintd.so"]

  /// PAM falls back to the service `other` where a file is missing or empty, and a second module could pass by itself.
  /// So the file has to be the one rule, and only that rule's options are free.
  static func requireFingerprintAlone() throws {
    guard let content = try? Files.readStored(path, limit: 64 << 10) else {
      throw PresenceDenial(.unavailable, "The PAM file \(path) is missing or cannot be read.")
    }
    let rules = content.split(separator: UInt8(ascii: "\n"))
      .map { String(decoding: $0.prefix { $0 != UInt8(ascii: "#") }, as: UTF8.self).split { $0 == " " || $0 == "\t" } }
      .filter { !$0.isEmpty }
    guard rules.count == 1, rules.first?.starts(with: rule) == true else {
      throw PresenceDenial(
        .unavailable, "The PAM file \(path) has to hold one rule, '\(rule.joined(separator: " "))', and no other.")
    }
  }
}

/// The files in which fprintd keeps one user's prints. Its list of fingers would not show that one was enrolled again.
struct EnrolledPrints {
  private static let partOfFprintd: String = "/usr/bin/fprintd-list"
  private static let store: String = "/var/lib/fprint"
  /// A driver's folder, a device's folder, and a file for each finger.
  private static let depth: Int = 3
  private static let largestPrint: Int = 16 << 20

  let account: String
  private let files: [String]

  /// Throws a denial if the user has none.
  init(of user: UInt32) throws {
    guard try Files.exists(Self.partOfFprintd) else {
      throw PresenceDenial(.unavailable, "fprintd is not installed, so no fingerprint can be checked.")
    }
    guard let name = Account.name(of: user), !name.utf8.contains(UInt8(ascii: "/")), name != ".", name != ".." else {
      throw PresenceDenial(.unavailable, "The user with ID \(user) has no account name, which fprintd needs.")
    }
    account = name
    let folder = "\(Self.store)/\(name)"
    files = try Files.exists(folder) ? Self.files(in: folder, depth: Self.depth) : []
    guard !files.isEmpty else { throw PresenceDenial(.notEnrolled, "The user \(name) has no enrolled fingerprint.") }
  }

  /// Keys pin this, so its form is frozen: for each file in order, the SHA-256 of its path below the user's folder and
  /// that of its content.
  func digest() throws -> [UInt8] {
    let hash = HashAlgorithm.sha256
    return try hash.hash(
      files.flatMap { file in
        try hash.hash(Array(file.utf8))
          + hash.hash(Files.readStored("\(Self.store)/\(account)/\(file)", limit: Self.largestPrint))
      })
  }

  private static func files(in folder: String, depth: Int) throws -> [String] {
    try Files.list(folder).flatMap { name -> [String] in
      var status = stat()
      try systemCall("examine \(folder)/\(name)") { stat("\(folder)/\(name)", &status) }
      guard status.isDirectory else { return [name] }
      return depth > 1 ? try files(in: "\(folder)/\(name)", depth: depth - 1).map { "\(name)/\($0)" } : []
    }
  }
}
