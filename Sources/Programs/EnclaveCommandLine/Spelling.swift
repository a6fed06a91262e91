/// Guesses what a mistyped word was meant to be.
enum Spelling {
  static func nearest(to word: String, among candidates: [String]) -> String? {
    let typed = Array(word.lowercased().utf8.drop { $0 == UInt8(ascii: "-") })
    guard (1...64).contains(typed.count) else { return nil }
    let scored = candidates.compactMap { candidate -> (word: String, cost: Int)? in
      let meant = Array(candidate.utf8.drop { $0 == UInt8(ascii: "-") })
      let cost = distance(typed, meant)
      let isClose = cost <= (typed.count > 5 ? 2 : 1) || (typed.count > 1 && meant.starts(with: typed))
      return isClose ? (candidate, cost) : nil
    }
    return scored.min { $0.cost < $1.cost }?.word
  }

  /// Edit distance, in which swapping two neighbours counts once.
  private static func distance(_ first: [UInt8], _ second: [UInt8]) -> Int {
    var rows = [Array(0...second.count)]
    for (i, one) in first.enumerated() {
      var row = [i + 1]
      for (j, other) in second.enumerated() {
        var cost = min(rows[i][j + 1] + 1, row[j] + 1, rows[i][j] + (one == other ? 0 : 1))
        if i > 0, j > 0, one == second[j - 1], first[i - 1] == other { cost = min(cost, rows[i - 1][j - 1] + 1) }
        row.append(cost)
      }
      rows.append(row)
    }
    return rows[first.count][second.count]
  }
}
