import EnclaveCrypto
import EnclaveSystem
import Glibc

/// The socket that clients connect to.
enum Listener {
  private static let firstPassedDescriptor: Int32 = 3

  /// The socket that systemd passed, if it passed any to this very process.
  static func inherited() throws -> UnixSocket? {
    guard Environment.value("LISTEN_PID") == "\(getpid())", let count = Environment.value("LISTEN_FDS"), count != "0"
    else { return nil }
    let file = FileDescriptor(rawValue: firstPassedDescriptor, name: "the socket from systemd")
    let found = [SO_DOMAIN, SO_TYPE, SO_ACCEPTCONN].map { option($0, of: file) }
    guard count == "1", found == [AF_UNIX, Int32(SOCK_STREAM.rawValue), 1] else {
      throw EnclaveError(
        .invalidArgument, "The service was passed something other than one listening Unix stream socket.",
        hint: "enclave-presenced.socket needs one ListenStream= with a path, and Accept=no.")
    }
    try systemCall("prepare \(file.name)") { fcntl(file.rawValue, F_SETFL, O_NONBLOCK) }
    try systemCall("prepare \(file.name)") { fcntl(file.rawValue, F_SETFD, FD_CLOEXEC) }
    return UnixSocket(adopting: file)
  }

  /// Replaces a socket that nobody listens at, and nothing else.
  static func make(at path: String) throws -> UnixSocket {
    let folder = Files.parent(of: try Files.absolute(path))
    if try !Files.exists(folder) {
      try systemCall("make the folder \(folder)") { mkdir(folder, 0o700) }
      try systemCall("set the mode of \(folder)") { chmod(folder, 0o755) }
    }
    // The lock is in the key's folder, where no user can hold it.
    return try Files.whileLocked(folderOf: ServiceKey.path, timeout: .seconds(10)) {
      try UnixSocket.removeStale(
        at: path,
        hintIfLive:
          "Stop it first. If systemd started it: sudo systemctl stop enclave-presenced.socket enclave-presenced")
      return try UnixSocket.listen(at: path, mode: 0o666)
    }
  }

  private static func option(_ name: Int32, of file: FileDescriptor) -> Int32? {
    var (value, length): (Int32, socklen_t) = (0, socklen_t(MemoryLayout<Int32>.size))
    return getsockopt(file.rawValue, SOL_SOCKET, name, &value, &length) == 0 ? value : nil
  }
}
