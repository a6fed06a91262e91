import EnclaveCrypto
import EnclaveSystem
import FoundationEssentials
import Glibc

/// The key that signs approvals. Users' keys pin it for good, so whatever is at its path is never replaced.
///
/// The file is a version byte, the 32-byte scalar, and the SHA-256 of both. Every version ends in such a checksum, so
/// that damage is not taken for a newer format.
enum ServiceKey {
  static let path: String = "/var/lib/enclave-presenced/key"

  private static let version: UInt8 = 1
  private static let scalarLength: Int = 32
  private static let checksumLength: Int = 32

  static func loadOrMake(log: (String) -> Void) throws -> SoftwareP256Key {
    try Files.createDirectory(Files.parent(of: path))
    return try Files.whileLocked(folderOf: path, timeout: .seconds(10)) {
      if try !Files.exists(path) {
        let body = try SecretBytes([version]) + SoftwareP256Key().scalar
        try Files.write(body + checksum(of: body), to: path, mode: 0o600, replacing: false)
        log("Made the service's key, \(path). Keys that need a fingerprint cannot be used without it.")
      }
      return try load()
    }
  }

  private static func load() throws -> SoftwareP256Key {
    let record = try Files.readStoredSecret(path, limit: 4096)
    var status = stat()
    try systemCall("examine \(path)") { stat(path, &status) }
    guard status.st_uid == 0, status.st_mode & 0o077 == 0 else {
      throw EnclaveError(
        .inputOutput, "The service's key, \(path), is not root's alone. Whoever has read it can forge approvals.",
        hint: "Run: sudo chown root: \(path) && sudo chmod 600 \(path)")
    }
    let body = record.prefix(max(record.count - checksumLength, 0))
    guard !body.isEmpty, try checksum(of: body) == record.dropFirst(body.count),
      let found = body.withUnsafeBytes({ $0.first })
    else {
      throw damaged
    }
    guard found <= version else {
      throw EnclaveError(
        .newerFormat,
        "The service's key, \(path), has format version \(found), and this release reads up to \(version).",
        hint: "Upgrade enclave-presenced.")
    }
    guard found == version, body.count == 1 + scalarLength else { throw damaged }
    return try SoftwareP256Key(scalar: body.dropFirst(1))
  }

  private static func checksum(of body: SecretBytes) throws -> SecretBytes {
    try HashAlgorithm.sha256.hash(secret: body)
  }

  private static let damaged: EnclaveError = EnclaveError(
    .malformedInput, "The service's key, \(path), is damaged.",
    hint: "Restore it from a backup. Removing it makes a new one, and no finger opens existing keys after that.")
}
