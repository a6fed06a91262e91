import EnclavePresence
import EnclavePresenceService
import EnclaveSystem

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
