// EnclavePresenceService: asks a user to approve an operation, and signs that approval for the TPM. The program
// enclave-presenced gives it a socket, a key and a way to ask.

import EnclaveCrypto
import EnclaveSystem
import Glibc

/// The presence service, apart from how it authenticates.
package final class PresenceServer: Sendable {
  let listener: UnixSocket
  let signer: ApprovalSigner
  let limits: PresenceLimits
  let clock: @Sendable () -> Duration
  let log: @Sendable (String) -> Void
  let mailbox: Mailbox<ServiceLoop.Event>

  /// `log` gets single printable lines, on the thread of `run()`.
  package init(
    listening: UnixSocket, key: SoftwareP256Key, authenticator: any Authenticator,
    limits: PresenceLimits = PresenceLimits(), clock: @escaping @Sendable () -> Duration = { BootClock.now },
    log: @escaping @Sendable (String) -> Void
  ) throws {
    listener = listening
    signer = ApprovalSigner(key: key, authenticator: authenticator)
    self.limits = limits
    self.clock = clock
    self.log = log
    mailbox = try Mailbox()
  }

  /// Serves on this thread until `stop()`, then hangs up on everyone and withdraws their prompts. Call it once.
  package func run() throws { try ServiceLoop(self).run() }

  /// May come from any thread, even before `run()`, but not from a signal handler.
  package func stop() { mailbox.stop() }
}

/// What clients may take of the service.
package struct PresenceLimits: Sendable {
  package var connectionsPerUser: Int = 64
  /// At most half of this process's descriptors, which leaves the rest for authenticating.
  package var connections: Int = max(min(512, sysconf(Int32(_SC_OPEN_MAX)) / 2), 2)
  /// For a connection with no prompt and no approval.
  package var idleTime: Duration = .seconds(300)
  /// From the first byte of a request to its last.
  package var messageTime: Duration = .seconds(5)
  /// An abandoned prompt would keep its user's other programs waiting for good.
  package var promptTime: Duration = .seconds(300)
  /// From an approval to its first signature. The user may have a passcode to type in between.
  package var firstUseTime: Duration = .seconds(120)
  /// Of each kind that a client can cause at will.
  package var logLinesPerMinute: Int = 20

  package init() {}
}
