import EnclaveCrypto
import EnclaveSystem
import TPMEnclave

/// A socket that speaks the protocol of SSH's agent.
package struct SSHService: SocketService {
  /// OpenSSH's own limit.
  private static let maximumMessageLength: Int = 256 << 10

  private let broker: Broker
  private let access: SocketAccess
  private let socket: String

  /// `socket` is what the log calls it.
  package init(_ broker: Broker, access: SocketAccess, socket: String) {
    self.broker = broker
    self.access = access
    self.socket = socket
  }

  /// Serves SSH alone, to this user alone. Each key that is named has to be one that signs.
  package static func start(_ broker: Broker, keys names: [String]?, at socket: String) throws -> ThreadedServer {
    for name in names ?? [] { try broker.enclave.keys.load(name).require(.sign) }
    let access = names.map(SocketAccess.init(onlyKeys:)) ?? .unconfined
    let bound = try access.listen(at: socket)
    return try ThreadedServer(SSHService(broker, access: access, socket: bound.path), at: bound)
  }

  package func admits(_ peer: UnixSocket.Peer) -> Bool { broker.admits(peer, at: socket, under: access) }

  package func report(_ failure: any Error) { broker.record(nil, failure: failure) }

  package func serve(_ connection: ClientConnection) {
    let caller = Caller(connection.peer, at: socket)
    var responder = Responder(broker, access: access, caller: caller)
    while let header = connection.socket.receive(exactly: 4, until: nil) {
      var reader = SSHReader(header.withUnsafeBytes { ArraySlice($0) })
      guard let length = reader.integer(), length <= Self.maximumMessageLength else {
        let failure = EnclaveError(
          .inputTooLarge, "A client announced a message over the limit of 256 KiB, and was dropped.")
        broker.record(ClientRequest(.unknown, from: caller), failure: failure)
        return
      }
      // In memory that is wiped, since a request to add a key holds that key.
      guard let request = connection.socket.receive(exactly: length, until: nil) else { return }
      let reply = connection.answering { request.withUnsafeBytes { responder.reply(to: $0) } }
      guard connection.socket.send(all: SSHWire.string(reply), until: nil) else { return }
    }
  }
}
