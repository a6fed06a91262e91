import Glibc

/// The time since boot, which nobody can set and which runs on during a suspend.
package enum BootClock {
  package static var now: Duration { read(CLOCK_BOOTTIME) }

  static func read(_ clock: clockid_t) -> Duration {
    var time = timespec()
    clock_gettime(clock, &time)
    return .seconds(time.tv_sec) + .nanoseconds(time.tv_nsec)
  }
}
