import EnclaveAgent
import EnclaveCoding
import EnclaveSystem
import TPMEnclave

/// The agent for one ``SoftwareTPM``: the real one, run in this process. It ends with its TPM, or at ``stop()``.
///
/// Get one from ``SoftwareTPM/startAgent(keys:groups:wallets:credentials:reuse:)``.
public final class TestAgent: Sendable {
  /// The socket's path. Give it to a child process as `ENCLAVE_AGENT`, or mount it into a sandbox.
  public let socket: String
  /// What a client has: no TPM and no home, but only the socket.
  public let enclave: Enclave
  private let broker: Broker
  private let server: ThreadedServer
  private let lines: Monitor<[String]> = Monitor([])

  init(serving home: Enclave, at socket: String, access: SocketAccess, credentials: CredentialProvider, reuse: Duration)
    throws
  {
    try access.requireKeys(in: home.keys)
    self.socket = socket
    enclave = try Enclave.open(agent: socket)
    broker = try Broker(home, as: .agent, credentials: credentials, reuse: reuse) { [lines] record in
      lines.withLock { $0.append(record.json(hint: record.error?.hint).text) }
    }
    server = try ThreadedServer(AgentService(broker, access: access, socket: socket), at: access.listen(at: socket))
  }

  /// The agent's log so far: a line of JSON for each use.
  public var log: [String] { lines.withLock { $0 } }

  /// Stops the agent, after which its clients fail with `unavailable`. A second call does nothing.
  public func stop() {
    server.stop()
    broker.close()
  }
}
