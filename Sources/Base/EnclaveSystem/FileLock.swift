import EnclaveCoding
import EnclaveCrypto
import Glibc

/// An exclusive lock between processes and between threads, which the kernel drops when its holder dies.
package final class FileLock: Sendable {
  // F_OFD_GETLK and F_OFD_SETLK, which Glibc does not export to Swift.
  private static let queryRange: Int32 = 36
  private static let setRange: Int32 = 37

  private let file: FileDescriptor

  /// Opens the lock file, making it with exactly `mode` if need be. It is never removed: that would split the lock.
  package init(path: String, mode: mode_t = 0o600) throws {
    let flags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK
    var descriptor = open(path, flags | O_RDWR | O_CREAT | O_EXCL, mode)
    let creationFailure = errno
    if descriptor >= 0 { fchmod(descriptor, mode) }
    if descriptor < 0 { descriptor = open(path, flags | O_RDWR) }
    if descriptor < 0 { descriptor = open(path, flags | O_RDONLY) }
    guard descriptor >= 0 else {
      throw EnclaveError.system(errno == ENOENT ? creationFailure : errno, "open the lock \(path)")
    }
    file = FileDescriptor(rawValue: descriptor, name: path)
  }

  deinit {
    // A child between fork and exec shares the descriptor, so closing alone might not unlock.
    flock(file.rawValue, LOCK_UN)
    file.close()
  }

  /// Runs `body` under the lock at `path`.
  package static func holding<Value>(_ path: String, timeout: Duration, _ body: () throws -> Value) throws -> Value {
    let lock = try FileLock(path: path)
    guard try lock.acquire(until: Deadline(after: timeout)) else {
      throw EnclaveError(
        .timedOut, "Another process kept the lock \(path.printable) for over \(timeout.inWords).",
        hint: "It may be stopped. Try again when it has finished.")
    }
    return try withExtendedLifetime(lock, body)
  }

  /// Takes the lock until this object goes away. Returns false at the deadline; drop the object then.
  package func acquire(until deadline: Deadline) throws -> Bool {
    if !isWanted, flock(file.rawValue, LOCK_EX | LOCK_NB) == 0 { return true }
    announce(F_RDLCK)
    defer { announce(F_UNLCK) }
    let acquired: Void? = try WorkerThread().run(until: deadline) { [self] in
      // The pause lets an earlier waiter go first when the last holder comes straight back.
      Deadline(after: .milliseconds(1)).sleep()
      while flock(file.rawValue, LOCK_EX) != 0 {
        guard errno == EINTR else { throw EnclaveError.system(errno, "lock \(file.name)") }
      }
    }
    return acquired != nil
  }

  /// Whether someone else is waiting for the lock.
  package var isWanted: Bool {
    var range = Self.wholeFile(F_WRLCK)
    return fcntl(file.rawValue, Self.queryRange, &range) == 0 && Int32(range.l_type) != F_UNLCK
  }

  /// A flag that outlives the holder, to tell the next one that work was cut off. Writing it is best effort.
  package var isMarked: Bool {
    get {
      var byte: UInt8 = 0
      return pread(file.rawValue, &byte, 1, 0) == 1 && byte != 0
    }
    set {
      var byte: UInt8 = newValue ? 1 : 0
      _ = pwrite(file.rawValue, &byte, 1, 0)
    }
  }

  // Waiters hold a shared range lock, which on Linux is independent of flock.
  private func announce(_ type: Int32) {
    var range = Self.wholeFile(type)
    _ = fcntl(file.rawValue, Self.setRange, &range)
  }

  private static func wholeFile(_ type: Int32) -> flock {
    flock(l_type: Int16(truncatingIfNeeded: type), l_whence: 0, l_start: 0, l_len: 0, l_pid: 0)
  }
}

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
