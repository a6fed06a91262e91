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
