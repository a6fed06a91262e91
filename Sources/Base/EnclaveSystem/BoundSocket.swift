import EnclaveCrypto
import Glibc

/// A listening socket, and the name that this process gave it.
package struct BoundSocket: Sendable {
  package let listener: UnixSocket
  private let path: String
  private let inode: ino_t?

  /// Replaces a socket that nobody listens at, and nothing else. Servers that start together take turns by a lock on the
  /// folder of `lockPath`, which must be one that no other user can lock.
  package init(at path: String, mode: mode_t, lockingFolderOf lockPath: String, hintIfLive: String) throws {
    self.path = path
    (listener, inode) = try Files.whileLocked(folderOf: lockPath, timeout: .seconds(10)) {
      try UnixSocket.removeStale(at: path, hintIfLive: hintIfLive)
      return (try UnixSocket.listen(at: path, mode: mode), Files.status(of: path)?.st_ino)
    }
  }

  /// Another server may have the path by now. While the listener is open, no other file can have its inode.
  package func removeName() {
    if Files.status(of: path)?.st_ino == inode { try? Files.remove(path) }
  }
}

extension UnixSocket {
  private static let firstPassedDescriptor: Int32 = 3

  /// The socket that systemd passed, if it passed any to this very process.
  package static func passedBySystemd(unit: String) throws -> UnixSocket? {
    guard Environment.value("LISTEN_PID") == "\(getpid())", let count = Environment.value("LISTEN_FDS"), count != "0"
    else { return nil }
    let file = FileDescriptor(rawValue: firstPassedDescriptor, name: "the socket from systemd")
    let found = [SO_DOMAIN, SO_TYPE, SO_ACCEPTCONN].map { option($0, of: file) }
    guard count == "1", found == [AF_UNIX, Int32(SOCK_STREAM.rawValue), 1] else {
      throw EnclaveError(
        .invalidArgument, "The service was passed something other than one listening Unix stream socket.",
        hint: "\(unit) needs one ListenStream= with a path, and Accept=no.")
    }
    try systemCall("prepare \(file.name)") { fcntl(file.rawValue, F_SETFL, O_NONBLOCK) }
    try systemCall("prepare \(file.name)") { fcntl(file.rawValue, F_SETFD, FD_CLOEXEC) }
    return UnixSocket(adopting: file)
  }

  private static func option(_ name: Int32, of file: FileDescriptor) -> Int32? {
    var (value, length): (Int32, socklen_t) = (0, socklen_t(MemoryLayout<Int32>.size))
    return getsockopt(file.rawValue, SOL_SOCKET, name, &value, &length) == 0 ? value : nil
  }
}

extension UnixSocket {
  /// Frees `path` of a socket that nobody listens at, and refuses anything else there. Call it under a lock.
  fileprivate static func removeStale(at path: String, hintIfLive: String) throws {
    var status = stat()
    guard lstat(path, &status) == 0 else { return }
    guard status.st_mode & S_IFMT == S_IFSOCK else {
      throw EnclaveError(
        .alreadyExists, "The file \(path) is in the way, and is not a socket.", cause: .socketPathTaken,
        hint: "Move it, or choose another path."
      )
    }
    do {
      _ = try connect(to: path)
    } catch let error as EnclaveError where error == .system(ECONNREFUSED, "connect to \(path)") {
      return try Files.remove(path)
    }
    throw EnclaveError(.alreadyExists, "Another program is listening at \(path).", hint: hintIfLive)
  }
}

extension EnclaveError.Cause {
  package static let socketPathTaken: Self = Self("socket-path-taken")
}
