import EnclaveCrypto
import EnclavePresence
import EnclavePresenceService
import EnclaveSystem
import Glibc

/// The files in which fprintd keeps one user's prints. Its list of fingers would not show that one was enrolled again.
struct EnrolledPrints {
  private static let store: String = "/var/lib/fprint"
  /// A driver's folder, a device's folder, and a file for each finger.
  private static let depth: Int = 3
  private static let largestPrint: Int = 16 << 20

  let account: String
  private let files: [String]

  /// Throws a denial if the user has none.
  init(of user: UInt32) throws {
    guard try Files.exists(FingerCheck.lister) else {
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
