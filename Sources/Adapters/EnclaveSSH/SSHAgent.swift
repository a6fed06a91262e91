// EnclaveSSH: an SSH agent for a home's signing keys.

import EnclaveSystem
import Glibc
import TPMEnclave

/// An SSH agent that serves a home's signing keys as `ecdsa-sha2-nistp256`, to this process's user alone.
///
/// It works on threads of its own, from its creation until `stop()` or the end of the last reference to it.
public final class SSHAgent: Sendable {
  private static let patience: Duration = .seconds(10)

  /// The socket's absolute path, for `SSH_AUTH_SOCK`.
  public let socket: String
  /// Nil once it is stopped, so that the descriptors are closed then.
  private let running: Monitor<(bound: BoundSocket, mailbox: Mailbox<Never>)?>
  private let hasEnded: Monitor<Bool> = Monitor(false)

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
    for name in names ?? [] { try enclave.keys.load(name).require(.sign) }
    let responder = Responder(
      store: enclave.keys, names: names, signer: Signer(credentials: credentials, reason: reason), report: onFailure)
    let path = try Files.absolute(socket)
    let mailbox = try Mailbox<Never>()
    let bound = try BoundSocket(
      at: path, mode: 0o600, lockingFolderOf: path, hintIfLive: "Use the agent that is there, or stop it first.")
    self.socket = path
    running = Monitor((bound, mailbox))
    do {
      try WorkerThread.detach { [hasEnded] in
        AgentLoop(listener: bound.listener, mailbox: mailbox, responder: responder).run()
        hasEnded.withLock { $0 = true }
      }
    } catch {
      hasEnded.withLock { $0 = true }
      throw error
    }
  }

  deinit { stop() }

  /// Removes the socket, hangs up on every client, and waits for their prompts to be withdrawn.
  public func stop() {
    running.withLock { running in
      guard let (bound, mailbox) = running.take() else { return }
      bound.removeName()
      mailbox.stop()
    }
    _ = hasEnded.wait(until: Deadline(after: Self.patience)) { $0 ? true : nil }
  }
}
