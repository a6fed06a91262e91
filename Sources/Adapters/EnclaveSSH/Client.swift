import EnclaveCrypto
import EnclaveSystem
import Glibc

/// One connection, whose requests are answered in order.
final class Client: Sendable {
  /// OpenSSH's own limit.
  private static let maximumMessageLength: Int = 256 << 10

  let socket: UnixSocket
  private let cancellation: Cancellation = Cancellation()
  private let lastAnswered: Monitor<Duration?> = Monitor(BootClock.now)

  init(socket: UnixSocket) { self.socket = socket }

  /// Nil while a request is being worked on.
  var idleSince: Duration? { lastAnswered.withLock { $0 } }

  /// Blocks until the connection ends.
  func serve(with responder: Responder) {
    defer { hangUp() }
    while let header = read(4) {
      var reader = WireReader(header[...])
      guard let length = reader.integer(), length <= Self.maximumMessageLength else {
        return responder.report(
          EnclaveError(.inputTooLarge, "A client announced a message over the limit of 256 KiB, and was dropped."))
      }
      guard var request = read(length) else { return }
      // A request to add a key holds that key.
      defer { request.withUnsafeMutableBytes(SecretBytes.wipe) }
      lastAnswered.withLock { $0 = nil }
      let reply = Cancellation.$current.withValue(cancellation) { responder.reply(to: request) }
      lastAnswered.withLock { $0 = BootClock.now }
      guard (try? socket.file.write(Wire.string(reply))) != nil else { return }
    }
  }

  /// Wakes `serve` wherever it waits, and withdraws its prompt.
  func hangUp() {
    shutdown(socket.file.rawValue, Int32(SHUT_RDWR))
    cancellation.cancel()
  }

  /// Nil if the connection ends first.
  private func read(_ count: Int) -> [UInt8]? {
    var bytes = [UInt8](repeating: 0, count: count)
    var filled = 0
    while filled < count {
      let received = try? bytes.withUnsafeMutableBytes {
        try socket.file.read(into: UnsafeMutableRawBufferPointer(rebasing: $0.dropFirst(filled)))
      }
      guard let received, received > 0 else {
        bytes.withUnsafeMutableBytes(SecretBytes.wipe)
        return nil
      }
      filled += received
    }
    return bytes
  }
}
