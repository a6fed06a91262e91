import Glibc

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
