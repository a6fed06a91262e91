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
  private let inode: ino_t?
  private let stopBell: Monitor<FileDescriptor?>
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
    let (listener, inode) = try Files.whileLocked(folderOf: path, timeout: Self.patience) {
      try UnixSocket.removeStale(at: path, hintIfLive: "Use the agent that is there, or stop it first.")
      return (try UnixSocket.listen(at: path, mode: 0o600), Files.status(of: path)?.st_ino)
    }
    let bell = try FileDescriptor.pipe()
    (self.socket, self.inode, stopBell) = (path, inode, Monitor(bell.writer))
    do {
      try WorkerThread.detach { [hasEnded] in
        var reception = Reception(listener: listener, responder: responder)
        reception.run(until: bell.reader)
        bell.reader.close()
        hasEnded.withLock { $0 = true }
      }
    } catch {
      bell.reader.close()
      hasEnded.withLock { $0 = true }
      throw error
    }
  }

  deinit { stop() }

  /// Removes the socket, hangs up on every client, and waits for their prompts to be withdrawn.
  public func stop() {
    stopBell.withLock { bell in
      guard let open = bell.take() else { return }
      // Another agent may have the path by now. While the listener is open, no other file can have its inode.
      if Files.status(of: socket)?.st_ino == inode { try? Files.remove(socket) }
      try? open.write([0] as [UInt8])
      open.close()
    }
    _ = hasEnded.wait(until: Deadline(after: Self.patience)) { $0 ? true : nil }
  }
}
