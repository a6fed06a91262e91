import EnclaveCoding
import EnclaveCrypto
import EnclaveSystem
import FoundationEssentials
import Glibc

/// The folder of one swtpm, with its state, sockets and log.
///
/// swtpm runs inside the folder and is given relative paths alone: its options cannot hold a comma, and a socket's
/// address is short.
package struct Swtpm: Sendable {
  package static let socketName: String = "tpm"
  package static let stateName: String = "tpm2-00.permall"

  private static let logName: String = "log"
  /// What is left of a socket address's 108 bytes after ".ctrl" and a NUL.
  private static let longestSocketPath: Int = 102

  package let directory: String

  package init(directory: String) { self.directory = directory }

  package var control: ControlSocket { ControlSocket(directory: directory, name: Self.socketName + ".ctrl") }
  package var logPath: String { file(Self.logName) }

  package func file(_ name: String) -> String { "\(directory)/\(name)" }

  /// The TCTI for a socket in `directory`, or nil if a TCTI string cannot hold that path.
  package static func tcti(in directory: String) -> String? {
    let path = "\(directory)/\(socketName)"
    let isPlain = path.utf8.allSatisfy { $0 > 0x20 && $0 < 0x7F && !",=:".utf8.contains($0) }
    return isPlain && path.utf8.count <= longestSocketPath ? "swtpm:path=\(path)" : nil
  }

  /// The caller's other variables stay behind: they may hold secrets, and a simulator can live long.
  package static var environment: [String: String] {
    Environment.forChildren.filter { $0.key == "PATH" || $0.key == "LD_LIBRARY_PATH" }
  }

  package static func find(_ program: String, package: String) throws -> String {
    guard let path = try? ChildProcess.find(program) else {
      throw EnclaveError(
        .unavailable, "The simulator needs \(program), which is not installed or not on PATH.",
        hint: "Install the package \(package) (on Debian: sudo apt install \(package)).")
    }
    return path
  }

  package static func command(logsBus: Bool) throws -> [String] {
    [
      try find("swtpm", package: "swtpm"), "socket", "--tpm2", "--tpmstate", "dir=.,mode=0600",
      "--server", "type=unixio,path=\(socketName),mode=0600", "--ctrl", "type=unixio,path=\(socketName).ctrl,mode=0600",
      "--flags", "not-need-init,startup-clear",
    ] + (logsBus ? ["--log", "file=\(logName),level=2"] : [])
  }

  package func openLog(emptied: Bool) throws -> FileDescriptor {
    try FileDescriptor.open(logPath, flags: O_WRONLY | O_CREAT | O_APPEND | (emptied ? O_TRUNC : 0))
  }

  /// Clears away what a crash left. No swtpm may be running here.
  package func removeSockets() {
    for name in [Self.socketName, control.name] { unlink(file(name)) }
  }

  /// Returns once a swtpm that was just started answers, which it does only after it has read its state.
  package func waitUntilReady(by deadline: Deadline, hint: String, isRunning: () -> Bool) throws {
    let isReady: Bool? = try deadline.poll {
      if (try? control.send(.getCapability, by: deadline)) != nil { return true }
      guard isRunning() else { throw failure(of: "swtpm", hint: hint) }
      return nil
    }
    guard isReady == true else {
      throw EnclaveError(.timedOut, "The simulator did not start in time.", hint: "Try again, with a longer timeout.")
    }
  }

  /// The error for a program that gave up, with its last words.
  package func failure(of program: String, hint: String) -> EnclaveError {
    let log = String(decoding: ((try? Files.readStored(logPath, limit: 1 << 24)) ?? Data()).suffix(600), as: UTF8.self)
    let words = log.split(separator: "\n").suffix(3).joined(separator: " / ")
    return EnclaveError(
      .unavailable,
      "The simulator could not start: \(program) \(words.isEmpty ? "ended without a word" : "said '\(words.printable)'").",
      hint: hint)
  }
}

/// swtpm's second socket, which stands for the wires that a chip has beside its bus. See swtpm_ioctls(3).
package struct ControlSocket: Sendable {
  package enum Command: UInt8 {
    case getCapability = 1
    /// Resets the chip, as a reboot does.
    case initialize = 2
    /// Ends the process.
    case shutDown = 3

    /// The code, and for `initialize` its flags, as big-endian 32-bit words.
    var request: [UInt8] { [0, 0, 0, rawValue] + (self == .initialize ? [0, 0, 0, 0] : []) }
  }

  package let directory: String
  package let name: String

  /// Whether a process listens, even one that is busy or frozen. The socket that a crash left behind does not count.
  package var isListening: Bool {
    do {
      _ = try connect()
      return true
    } catch {
      return false
    }
  }

  package func send(_ command: Command, by deadline: Deadline) throws {
    guard let connection = try deadline.poll(connect) else { throw Self.silence }
    try connection.send(command.request)
    guard connection.file.waitToRead(until: deadline) else { throw Self.silence }
    let reply = try connection.receive(atMost: 8) ?? []
    // Every reply starts with a word that is zero on success.
    guard reply.starts(with: [0, 0, 0, 0]) else {
      throw EnclaveError(.unavailable, "The simulator refused control command \(command.rawValue).")
    }
  }

  private static let silence: EnclaveError = EnclaveError(
    .timedOut, "The simulator did not answer in time.", hint: "Check that its swtpm process is not stopped.")

  /// Nil while the listener's queue is full.
  private func connect() throws -> UnixSocket? { try UnixSocket.connect(to: "\(directory)/\(name)") }
}
