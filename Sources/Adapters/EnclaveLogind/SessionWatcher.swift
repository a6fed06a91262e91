// EnclaveLogind: locks a home when logind locks or ends its user's sessions, or is about to let the machine sleep.

import EnclaveBus
import EnclaveSystem
import Glibc
import TPMEnclave

/// Follows logind for as long as the user has their logins unlock this home. Until then it connects to nothing.
package final class SessionWatcher: Sendable {
  private static let interval: Duration = .seconds(2)

  private let enclave: Enclave
  private let report: @Sendable (any Error) -> Void

  package init(_ enclave: Enclave, report: @escaping @Sendable (any Error) -> Void) throws {
    self.enclave = enclave
    self.report = report
    try WorkerThread.detach { self.run() }
  }

  /// The last logout also ends the user's services, and may do so before it has been noticed.
  package func finish() {
    guard isWanted, (try? Logind().presence()) == .loggedOut else { return }
    lock()
  }

  private var isWanted: Bool { (try? enclave.login()) != nil }

  private func run() {
    var hasReported = false
    while true {
      do {
        if isWanted { try follow(Logind()) }
        hasReported = false
      } catch {
        let reason = (error as? BusError)?.message ?? (error as? EnclaveError)?.message ?? "\(error)"
        if !hasReported {
          report(
            EnclaveError(.unavailable, "The agent cannot follow logind, so an unlock ends with its timer. \(reason)"))
        }
        hasReported = true
      }
      Deadline(after: Self.interval).sleep()
    }
  }

  private func follow(_ logind: Logind) throws {
    try logind.listen()
    var (delay, before) = (delaySleep(logind), try logind.presence())
    // The screen may have locked while nobody was following.
    if before == .screenLocked { lock() }
    while isWanted {
      switch try logind.nextEvent(until: Deadline(after: Self.interval)) {
      case .lock: lock()
      case .sleep:
        lock()
        delay = nil
      case .wake: delay = delaySleep(logind)
      case nil: break
      }
      let now = try logind.presence()
      if now == .present { try? enclave.renewUnlockOfSession() }
      if now == .loggedOut, before != .loggedOut { lock() }
      before = now
    }
    withExtendedLifetime(delay) {}
  }

  /// Where polkit refuses this, the rest is still worth following.
  private func delaySleep(_ logind: Logind) -> BusMessage? {
    if let delay = try? logind.delaySleep() { return delay }
    report(EnclaveError(.unavailable, "logind will not delay sleep, so the home may lock only as the machine wakes."))
    return nil
  }

  private func lock() { do { try enclave.blocking.lock() } catch { report(error) } }
}

/// logind's words for what happens to this user.
private struct Logind {
  enum Event { case lock, sleep, wake }
  enum Presence { case loggedOut, screenLocked, present }

  private static let name: String = "org.freedesktop.login1"
  private static let manager: BusObject = BusObject(name, "/org/freedesktop/login1", interface: "\(name).Manager")

  private let bus: Bus

  init() throws { bus = try Bus(.system) }

  func listen() throws { try bus.listen(to: "sender='\(Self.name)'") }

  /// Sleep waits for as long as the answer is kept, with the descriptor that is in it.
  func delaySleep() throws -> BusMessage {
    try bus.call(
      Self.manager, "Inhibit", .string("sleep"), .string("enclave"), .string("Locking keys"), .string("delay"))
  }

  /// Nil at the deadline, and after any other signal.
  func nextEvent(until deadline: Deadline) throws -> Event? {
    guard let signal = try bus.receive(until: deadline) else { return nil }
    if signal.member == "PrepareForSleep" { return try signal.body[0].flag() ? .sleep : .wake }
    // A desktop that locks its own screen only sets the hint.
    let hint = signal.member == "PropertiesChanged" ? try? signal.body[1].dictionary()["LockedHint"]?.flag() : nil
    return try (signal.member == "Lock" || hint == true) && sessions().contains(signal.path) ? .lock : nil
  }

  /// A session that is closing has only programs that outlived their login. A service manager's is no login.
  func presence() throws -> Presence {
    let logins = try sessions()
      .compactMap { try? bus.properties(of: BusObject(Self.name, $0, interface: "\(Self.name).Session")) }
      .filter { try $0["Class"]?.text().hasPrefix("user") == true && $0["State"]?.text() != "closing" }
    if logins.isEmpty { return .loggedOut }
    return try logins.allSatisfy { try $0["LockedHint"]?.flag() == true } ? .screenLocked : .present
  }

  private func sessions() throws -> [String] {
    try bus.call(Self.manager, "ListSessions").body[0].elements().filter { try $0[1].number() == geteuid() }.map {
      try $0[4].text()
    }
  }
}
