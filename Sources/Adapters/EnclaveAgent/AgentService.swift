// EnclaveAgent: serves a home's keys and secrets in the agent's own protocol. It only translates: the core's Broker and
// SocketAccess have the rules.
import EnclaveAgentProtocol
import EnclaveCrypto
import EnclaveKeychain
import EnclaveSystem
import TPMEnclave

/// One of the agent's sockets.
package struct AgentService: SocketService {
  let broker: Broker
  let access: SocketAccess
  let keychain: Keychain.Blocking
  private let socket: String

  /// `socket` is what the log calls it.
  package init(_ broker: Broker, access: SocketAccess, socket: String) throws {
    try broker.enclave.requireOwnHome()
    self.broker = broker
    self.access = access
    self.socket = socket
    keychain = Keychain(enclave: broker.enclave).blocking.sharing(.resident)
  }

  /// Has this process forget what it unwrapped with that TPM.
  package static func forgetClassKeys(of enclave: Enclave) { ClassKeyCache.resident.wipe(keysOf: enclave) }

  package func admits(_ peer: UnixSocket.Peer) -> Bool { broker.admits(peer, at: socket, under: access) }

  package func report(_ failure: any Error) { broker.record(nil, failure: failure) }

  package func serve(_ connection: ClientConnection) {
    let caller = Caller(connection.peer, at: socket)
    let session = Session(self, caller) {
      // A client that has let its socket fill up is not listening.
      let waiting = AgentMessage(.waiting).frame
      if !connection.socket.send(all: waiting, until: Deadline(after: .zero)) { connection.socket.hangUp() }
    }
    defer { broker.callerLeft(caller) }
    do {
      while let body = try AgentMessage.receiveBody(from: connection.socket, until: nil) {
        let replies = connection.answering { session.replies(to: body) }
        guard replies.allSatisfy({ connection.socket.send(all: $0.frame, until: nil) }) else { return }
      }
    } catch {
      broker.record(ClientRequest(.unknown, from: caller), failure: error)
    }
  }
}
