internal import CEnclaveSystem
import EnclaveCrypto
import Glibc

/// One name in the keyring that the kernel keeps for each user, in memory that is never swapped out.
struct UserKeyring {
  /// No such key, or no keyring that this process may use.
  private static let absences: [Int32] = [
    ENOKEY, EKEYEXPIRED, EKEYREVOKED, ENOENT, EPERM, EACCES, ENOSYS, EOPNOTSUPP, EDQUOT,
  ]

  private let label: String

  init(name: String) { label = "enclave:" + name }

  /// False if the kernel refuses, as it does in most containers and to a user whose quota is full.
  func put(_ record: VolatileRecord) -> Bool {
    // The kernel counts whole seconds, and must not be the first to give up.
    let seconds = record.remaining.map { UInt32(clamping: $0.components.seconds + 2) } ?? 0
    return record.stored.withUnsafeBytes { enclave_keyring_put(label, $0.baseAddress, $0.count, seconds) } == 0
  }

  /// The record, and the serial number that names it even after another has taken its place.
  func get() throws -> (record: VolatileRecord, key: Int32)? {
    var failed: Int32?
    // A key that vanishes between the search and the read has been replaced, or has just been removed.
    while let key = try find(), key != failed {
      var length: Int?
      let buffer = try SecretBytes(count: VolatileRecord.maximumLength) {
        length = try present(enclave_keyring_read(key, $0.baseAddress, $0.count), "read")
      }
      if let length { return try VolatileRecord(buffer.prefix(length), from: "the kernel's keyring").map { ($0, key) } }
      failed = key
    }
    return nil
  }

  func remove() throws {
    if let key = try find() { try remove(key: key) }
  }

  func remove(key: Int32) throws { _ = try present(enclave_keyring_remove(key), "change") }

  private func find() throws -> Int32? { try present(enclave_keyring_find(label), "search") }

  private func present<Result: SignedInteger>(_ result: Result, _ verb: String) throws -> Result? {
    let code = errno
    if result >= 0 { return result }
    guard Self.absences.contains(code) else { throw EnclaveError.system(code, "\(verb) the kernel's keyring") }
    return nil
  }
}
