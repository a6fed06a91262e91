import EnclaveCrypto
import FoundationEssentials
import Glibc

/// One name in a folder, for where there is no keyring.
struct VolatileFile {
  private let directory: String
  private let path: String

  init(name: String, in directory: String) {
    let escaped = name.unicodeScalars.map { $0 == "/" ? "%2F" : $0 == "%" ? "%25" : String($0) }
    (self.directory, path) = (directory, "\(directory)/\(escaped.joined()).token")
  }

  func put(_ record: VolatileRecord) throws {
    try Files.createDirectory(directory)
    try withFolderLock(LOCK_SH) { try Files.write(record.stored, to: path, mode: 0o600, replacing: true) }
  }

  /// No timer removes a file, so whoever finds one past its end does. It is still returned, to outrank older ones.
  func get() throws -> VolatileRecord? {
    let record = try read()
    if record?.hasEnded == true {
      // Under the lock, and looking again, so as not to remove one that has just been put.
      try? withFolderLock(LOCK_EX | LOCK_NB) { if try read()?.hasEnded == true { try remove() } }
    }
    return record
  }

  func remove() throws { try Files.removeIfPresent(path) }

  private func read() throws -> VolatileRecord? {
    do {
      var bytes = try Files.readStored(path, limit: VolatileRecord.maximumLength)
      defer { bytes.withUnsafeMutableBytes(SecretBytes.wipe) }
      return try VolatileRecord(SecretBytes(bytes), from: path)
    } catch let error as EnclaveError where error.code == .notFound || error.code == .inputTooLarge {
      return nil
    }
  }

  private func withFolderLock(_ operation: Int32, _ body: () throws -> Void) throws {
    let folder = try FileDescriptor.open(directory, flags: O_RDONLY | O_DIRECTORY)
    defer { folder.close() }
    try systemCall("lock \(directory)") { flock(folder.rawValue, operation) }
    defer { flock(folder.rawValue, LOCK_UN) }
    try body()
  }
}
