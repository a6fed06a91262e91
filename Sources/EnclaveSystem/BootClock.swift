import Glibc

/// The time since boot, which nobody can set and which runs on during a suspend.
package enum BootClock {
  package static var now: Duration { read(CLOCK_BOOTTIME) }

  /// How long the machine has been suspended or hibernating since it booted. Two readings differ by a little noise.
  package static var timeAsleep: Duration {
    // Being descheduled between the two clocks only ever adds, so the least of a few readings is the best.
    let readings = (0..<3).map { _ in
      let awake = read(CLOCK_MONOTONIC)
      return now - awake
    }
    return readings.min() ?? .zero
  }

  static func read(_ clock: clockid_t) -> Duration {
    var time = timespec()
    clock_gettime(clock, &time)
    return .seconds(time.tv_sec) + .nanoseconds(time.tv_nsec)
  }
}
