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

extension Deadline {
  /// Repeats `attempt`, with growing pauses, until it gives a value. Nil if it gave none by this moment.
  package func poll<Value>(_ attempt: () throws -> Value?) rethrows -> Value? {
    var pause = Duration.microseconds(200)
    while true {
      if let value = try attempt() { return value }
      if hasPassed { return nil }
      min(self, Deadline(after: pause)).sleep()
      pause = min(pause * 5 / 4, .milliseconds(20))
    }
  }
}

/// The time since boot, which nobody can set and which runs on during a suspend.
package enum BootClock {
  package static var now: Duration { read(CLOCK_BOOTTIME) }

  static func read(_ clock: clockid_t) -> Duration {
    var time = timespec()
    clock_gettime(clock, &time)
    return .seconds(time.tv_sec) + .nanoseconds(time.tv_nsec)
  }
}
