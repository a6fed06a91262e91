import EnclaveCrypto
import EnclavePresenceService
import EnclaveSystem
import EnclaveTPMStructures

/// A presence service that approves everything, under a key that only the self-test's own keys will ever trust.
final class StandInPresence {
  private struct Approver: Authenticator {
    func enrolledSet(for factor: PresenceFactor, of caller: PresenceCaller) -> [UInt8] {
      factor == .biometryCurrentSet ? [UInt8](repeating: 1, count: 32) : []
    }

    func authenticate(_ prompt: PresencePrompt, notify: @escaping @Sendable (String) -> Void) {}
  }

  let socket: String
  private let folder: TemporaryFolder
  private let server: PresenceServer

  init() throws {
    folder = try TemporaryFolder()
    socket = folder.path + "/presence.sock"
    server = try PresenceServer(
      listening: UnixSocket.listen(at: socket, mode: 0o600), key: SoftwareP256Key(), authenticator: Approver()
    ) { _ in }
    try WorkerThread.detach { [server] in try? server.run() }
  }

  deinit { server.stop() }
}
