import EnclaveCrypto
import EnclaveSystem

/// The presence service, apart from how it authenticates.
package final class PresenceServer: Sendable {
  let listener: UnixSocket
  let notary: Notary
  let limits: PresenceLimits
  let clock: @Sendable () -> Duration
  let log: @Sendable (String) -> Void
  let mailbox: Mailbox

  /// `log` gets single printable lines, on the thread of `run()`.
  package init(
    listening: UnixSocket, key: SoftwareP256Key, authenticator: any Authenticator,
    limits: PresenceLimits = PresenceLimits(), clock: @escaping @Sendable () -> Duration = { BootClock.now },
    log: @escaping @Sendable (String) -> Void
  ) throws {
    listener = listening
    notary = Notary(key: key, authenticator: authenticator)
    self.limits = limits
    self.clock = clock
    self.log = log
    mailbox = try Mailbox()
  }

  /// Serves on this thread until `stop()`, then hangs up on everyone and withdraws their prompts. Call it once.
  package func run() throws { try ServiceLoop(self).run() }

  /// May come from any thread, even before `run()`, but not from a signal handler.
  package func stop() { mailbox.post(.stop) }
}
