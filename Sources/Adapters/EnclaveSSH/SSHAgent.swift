// EnclaveSSH: an SSH agent for a home's signing keys.

import EnclaveSystem
import TPMEnclave

/// An SSH agent that serves a home's signing keys as `ecdsa-sha2-nistp256`, to this process's user alone.
///
/// It works on threads of its own, from its creation until `stop()` or the end of the last reference to it.
public final class SSHAgent: Sendable {
  /// The socket's absolute path, for `SSH_AUTH_SOCK`.
  public let socket: String
  private let server: ThreadedServer

  /// Starts an agent. Clients can connect as soon as this returns.
  ///
  /// - Parameters:
  ///   - enclave: Whose keys to serve. Their files are read afresh for each request.
  ///   - socket: Where to listen. A socket that nobody listens at is replaced; anything else throws `alreadyExists`.
  ///   - names: The keys to serve, in the order in which clients try them. Nil is every key that can sign.
  ///   - credentials: Where secrets come from. No answer is reused for a later request.
  ///   - reason: What prompts give as the reason. By default they say what the client wants signed.
  ///   - onFailure: Told why a request failed, which the protocol cannot tell the client. Any thread may call it.
  public init(
    enclave: Enclave, socket: String, keys names: [String]? = nil, credentials: CredentialProvider,
    reason: String? = nil, onFailure: @escaping @Sendable (EnclaveError) -> Void = { _ in }
  ) throws {
    let broker = try Broker(enclave, as: .sshAgent, credentials: credentials, reason: reason) { record in
      if let failure = record.failure { onFailure(failure) }
    }
    self.socket = try Files.absolute(socket)
    server = try SSHService.start(broker, keys: names, at: self.socket)
  }

  /// Removes the socket, hangs up on every client, and waits for their prompts to be withdrawn.
  public func stop() { server.stop() }
}
