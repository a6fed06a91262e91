extension Duration {
  private static let millisecondsPerUnit: [String: Double] = [
    "ms": 1, "s": 1_000, "m": 60_000, "h": 3_600_000, "d": 86_400_000,
  ]
  private static let acceptedMilliseconds: ClosedRange<Double> = 1...(100 * 365 * 86_400_000)

  /// Reads `500ms`, `30s`, `1.5m`, `1h30m`, `7d` or a bare number of seconds, from a millisecond to a century.
  package init?(text: String) {
    var rest = text.lowercased()[...]
    var total = 0.0
    while !rest.isEmpty {
      let number = rest.prefix { $0.isASCII && ($0.isNumber || $0 == ".") }
      let unit = rest[number.endIndex...].prefix(while: \.isLetter)
      let isBare = number.count == text.count
      guard let amount = Double(number), let scale = Self.millisecondsPerUnit[isBare ? "s" : String(unit)] else {
        return nil
      }
      total += amount * scale
      rest = rest[unit.endIndex...]
    }
    guard Self.acceptedMilliseconds.contains(total), let whole = Int64(exactly: total.rounded()) else { return nil }
    self = .milliseconds(whole)
  }
}
