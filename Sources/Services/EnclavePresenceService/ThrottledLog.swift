/// Writes a few lines a minute and counts the rest, for lines that a client can cause at will.
struct ThrottledLog {
  private let subject: String
  private let linesPerMinute: Int
  private let log: (String) -> Void
  private var count: Int = 0
  /// When the present minute ends.
  private(set) var deadline: Duration?

  init(about subject: String, linesPerMinute: Int, to log: @escaping (String) -> Void) {
    self.subject = subject
    self.linesPerMinute = linesPerMinute
    self.log = log
  }

  mutating func write(_ line: @autoclosure () -> String, at now: Duration) {
    advance(to: now)
    deadline = deadline ?? now + .seconds(60)
    count += 1
    if count <= linesPerMinute { log(line()) }
  }

  mutating func advance(to now: Duration) {
    if let deadline, deadline <= now { flush() }
  }

  mutating func flush() {
    if count > linesPerMinute { log("left out: \(count - linesPerMinute) more lines about \(subject)") }
    (count, deadline) = (0, nil)
  }
}
