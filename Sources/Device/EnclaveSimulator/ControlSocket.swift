import EnclaveCrypto
import EnclaveSystem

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
