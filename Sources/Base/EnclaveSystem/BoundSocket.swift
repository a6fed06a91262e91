import EnclaveCrypto
import Glibc

/// A listening socket, and its name.
package struct BoundSocket: Sendable {
  package let listener: UnixSocket
  package let path: String
  /// Nil unless this process gave it the name.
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
    if let inode, Files.status(of: path)?.st_ino == inode { try? Files.remove(path) }
  }
}

extension BoundSocket {
  private static let firstPassedDescriptor: Int32 = 3

  /// The sockets that systemd passed to this very process. It may pass up to `limit`.
  package static func passedBySystemd(unit: String, atMost limit: Int32) throws -> [BoundSocket] {
    guard Environment.value("LISTEN_PID") == "\(getpid())", let text = Environment.value("LISTEN_FDS") else {
      return []
    }
    let unfit = EnclaveError(
      .invalidArgument,
      "The service was passed something other than \(limit == 1 ? "one" : "a") listening Unix stream socket.",
      hint: "\(unit) needs one ListenStream= with a path\(limit == 1 ? "" : " for each socket"), and Accept=no.")
    guard let count = Int32(text), (0...limit).contains(count) else { throw unfit }
    return try (firstPassedDescriptor..<firstPassedDescriptor + count).map { number in
      let file = FileDescriptor(rawValue: number, name: "the socket from systemd")
      guard let socket = try UnixSocket(inherited: file, isListening: true) else { throw unfit }
      return BoundSocket(passed: socket)
    }
  }

  private init(passed socket: UnixSocket) {
    var (address, length) = (sockaddr_un(), socklen_t(MemoryLayout<sockaddr_un>.size))
    _ = withUnsafeMutableBytes(of: &address) {
      getsockname(socket.file.rawValue, $0.baseAddress?.assumingMemoryBound(to: sockaddr.self), &length)
    }
    listener = socket
    path = withUnsafeBytes(of: address.sun_path) { String(decoding: $0.prefix { $0 != 0 }, as: UTF8.self) }
    inode = nil
  }
}

extension UnixSocket {
  /// Takes over a descriptor that this process was started with. Nil unless it is such a Unix stream socket.
  package convenience init?(inherited file: FileDescriptor, isListening: Bool) throws {
    let found = [SO_DOMAIN, SO_TYPE, SO_ACCEPTCONN].map { Self.option($0, of: file) }
    guard found == [AF_UNIX, Int32(SOCK_STREAM.rawValue), isListening ? 1 : 0] else { return nil }
    try systemCall("prepare \(file.name)") { fcntl(file.rawValue, F_SETFL, O_NONBLOCK) }
    try systemCall("prepare \(file.name)") { fcntl(file.rawValue, F_SETFD, FD_CLOEXEC) }
    self.init(adopting: file)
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
