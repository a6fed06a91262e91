import EnclaveCoding
import EnclaveCrypto
import Glibc

extension Files {
  /// Runs a short `body` while no other process of ours does so for the folder that holds `path`. The lock is on the
  /// folder itself, which leaves nothing among the user's files. A file system with no such locks goes without.
  package static func whileLocked<Value>(folderOf path: String, timeout: Duration, _ body: () throws -> Value) throws
    -> Value
  {
    guard let folder = try? FileDescriptor.open(parent(of: followingLinks(path))) else { return try body() }
    defer {
      flock(folder.rawValue, LOCK_UN)
      folder.close()
    }
    let isFree = Deadline(after: timeout).poll {
      flock(folder.rawValue, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ? true : nil
    }
    guard isFree == true else {
      throw EnclaveError(
        .timedOut, "Another program kept the folder \(folder.name.printable) locked for over \(timeout.inWords).",
        hint: "Try again when it has finished.")
    }
    return try body()
  }
}
