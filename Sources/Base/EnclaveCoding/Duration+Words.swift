extension Duration {
  /// The duration for a message, rounded up, such as "17 minutes".
  package var inWords: String {
    let seconds = max(components.seconds, 0) + (components.attoseconds > 0 ? 1 : 0)
    let (length, unit): (Int64, String) =
      seconds < 120 && seconds != 60
      ? (1, "second") : seconds < 7200 && seconds != 3600 ? (60, "minute") : (3600, "hour")
    let count = seconds / length + (seconds % length == 0 ? 0 : 1)
    return "\(count) \(unit)\(count == 1 ? "" : "s")"
  }
}
