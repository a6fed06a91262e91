import Glibc

/// A moment on the monotonic clock, which nobody can set and which stands still during a suspend.
package struct Deadline: Sendable, Comparable {
  static let longestWait: Duration = .seconds(100 * 365 * 86_400)

  private let sinceBoot: Duration

  package init(after duration: Duration) {
    sinceBoot = BootClock.read(CLOCK_MONOTONIC) + min(max(duration, .zero), Self.longestWait)
  }

  package var remaining: Duration { max(sinceBoot - Deadline(after: .zero).sinceBoot, .zero) }

  package var hasPassed: Bool { remaining == .zero }

  var time: timespec {
    timespec(tv_sec: Int(sinceBoot.components.seconds), tv_nsec: Int(sinceBoot.components.attoseconds / 1_000_000_000))
  }

  /// Blocks the calling thread until this moment.
  package func sleep() {
    var wake = time
    while clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, nil) == EINTR {}
  }

  package static func < (first: Deadline, second: Deadline) -> Bool { first.sinceBoot < second.sinceBoot }
}
