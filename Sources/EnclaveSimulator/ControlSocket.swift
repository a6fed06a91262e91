import EnclaveCrypto
import EnclaveSystem
import Glibc

/// swtpm's second socket, which stands for the wires that a chip has beside its bus. See swtpm_ioctls(3).
struct ControlSocket: Sendable {
  enum Command: UInt8 {
    case getCapability = 1
    /// Resets the chip, as a reboot does.
    case initialize = 2
    /// Ends the process.
    case shutDown = 3

    /// The code, and for `initialize` its flags, as big-endian 32-bit words.
    var request: [UInt8] { [0, 0, 0, rawValue] + (self == .initialize ? [0, 0, 0, 0] : []) }
  }

  let directory: String
  let name: String

  /// Whether a process listens, even one that is busy or frozen. The socket that a crash left behind does not count.
  var isListening: Bool {
    do {
      try connect()?.close()
      return true
    } catch {
      return false
    }
  }

  func send(_ command: Command, by deadline: Deadline) throws {
    guard let connection = try deadline.poll(connect) else { throw Self.silence }
    defer { connection.close() }
    let request = command.request
    try systemCall("write to the simulator") { Glibc.send(connection.rawValue, request, request.count, Self.noSignal) }
    guard connection.waitToRead(until: deadline) else { throw Self.silence }
    var reply = [UInt8](repeating: 0, count: 8)
    let count = try reply.withUnsafeMutableBytes { try connection.read(into: $0) }
    // Every reply starts with a word that is zero on success.
    guard count >= 4, reply.starts(with: [0, 0, 0, 0]) else {
      throw EnclaveError(.unavailable, "The simulator refused control command \(command.rawValue).")
    }
  }

  private static let noSignal: Int32 = Int32(MSG_NOSIGNAL)

  private static let silence: EnclaveError = EnclaveError(
    .timedOut, "The simulator did not answer in time.", hint: "Check that its swtpm process is not stopped.")

  /// Nil while the listener's queue is full.
  private func connect() throws -> FileDescriptor? {
    let folder = try FileDescriptor.openPath(directory)
    defer { folder.close() }
    var address = sockaddr_un()
    address.sun_family = sa_family_t(AF_UNIX)
    withUnsafeMutableBytes(of: &address.sun_path) {
      $0.copyBytes(from: "/proc/self/fd/\(folder.rawValue)/\(name)".utf8)
    }

    let type = Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue | SOCK_NONBLOCK.rawValue)
    let connection = FileDescriptor(
      rawValue: try systemCall("make a socket") { socket(AF_UNIX, type, 0) }, name: "the simulator's control socket")
    let result = withUnsafeBytes(of: &address) {
      Glibc.connect(connection.rawValue, $0.baseAddress?.assumingMemoryBound(to: sockaddr.self), socklen_t($0.count))
    }
    if result == 0 { return connection }
    let code = errno
    connection.close()
    guard code == EAGAIN else { throw EnclaveError.system(code, "connect to \(connection.name)") }
    return nil
  }
}
