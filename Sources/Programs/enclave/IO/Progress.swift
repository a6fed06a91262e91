import EnclaveSystem
import Glibc

/// One line on a terminal that says how far long work has come. Short work, and work off a terminal, shows nothing.
final class Progress {
  private static let firstDelay: Duration = .milliseconds(500)
  private static let interval: Duration = .milliseconds(200)
  private static let lengthWorthAnnouncing: Int = 32 << 20
  private static let eraseLine: String = "\r\u{1b}[K"

  private let activity: String
  private let total: Int?
  private let isEnabled: Bool
  private var done: Int = 0
  private var nextUpdate: Deadline = Deadline(after: firstDelay)
  private var isShowing: Bool = false

  private init(_ activity: String, total: Int?, isWanted: Bool) {
    self.activity = activity
    self.total = total
    isEnabled = isWanted && FileDescriptor.standardError.isTerminal && Environment.value("TERM") != "dumb"
  }

  /// Stays out of the way of someone who is typing the input.
  convenience init(_ activity: String, reading input: Input) {
    self.init(activity, total: input.length, isWanted: !input.isTerminal)
  }

  /// For work that is a single step, and so cannot count.
  static func announcing<Result>(_ activity: String, length: Int, _ work: () throws -> Result) rethrows -> Result {
    let progress = Progress(activity, total: nil, isWanted: length >= lengthWorthAnnouncing)
    progress.done = length
    if progress.isEnabled { progress.draw() }
    defer { progress.clear() }
    return try work()
  }

  /// Gives `work` a closure to tell the count of bytes done, on this thread. The clock starts with the first count, so
  /// that time at a prompt does not make short work look long.
  static func reporting<Result>(
    _ activity: String, total: Int?, _ work: ((@Sendable (Int) -> Void)?) throws -> Result
  ) rethrows -> Result {
    guard FileDescriptor.standardError.isTerminal else { return try work(nil) }
    nonisolated(unsafe) let progress = Progress(activity, total: total, isWanted: true)
    defer { progress.clear() }
    return try work { count in
      if progress.done == 0 { progress.nextUpdate = Deadline(after: firstDelay) }
      progress.advance(by: count - progress.done)
    }
  }

  func advance(by count: Int) {
    guard isEnabled else { return }
    done += count
    guard nextUpdate.hasPassed else { return }
    nextUpdate = Deadline(after: Self.interval)
    draw()
  }

  func clear() {
    if isShowing { Diagnostics.write(Self.eraseLine) }
    isShowing = false
  }

  private func draw() {
    // The caller may hold the TPM, so a paused terminal must not block it. A background job keeps quiet.
    let foreground = tcgetpgrp(STDERR_FILENO)
    guard FileDescriptor.standardError.isReadyToWrite, foreground <= 0 || foreground == getpgrp() else { return }
    let share = total.flatMap { $0 >= max(done, 100) ? " of \(Self.size($0)) (\(min(done / ($0 / 100), 100))%)" : nil }
    Diagnostics.write("\(Self.eraseLine)\(activity): \(Self.size(done))\(share ?? "")")
    isShowing = true
  }

  private static func size(_ bytes: Int) -> String {
    for (unit, shift) in [("GiB", 30), ("MiB", 20), ("KiB", 10)] where bytes >> shift > 0 {
      return "\(bytes >> shift).\((bytes % (1 << shift) * 10) >> shift) \(unit)"
    }
    return "\(bytes) bytes"
  }
}
