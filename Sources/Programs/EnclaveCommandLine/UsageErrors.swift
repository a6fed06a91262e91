import EnclaveCoding
import EnclaveCrypto

// None of these quotes a value or a stray argument: either may be a secret that was typed in the wrong place.
extension CommandPath {
  /// A mistake on the command line, with a pointer to this command's help.
  package func usageError(_ message: String) -> EnclaveError {
    EnclaveError(.invalidArgument, message, hint: "See '\(title) --help'.")
  }

  var tooManyOperands: EnclaveError {
    let allowed = operands.isEmpty ? "only flags" : "only \(operands.map(\.name).listed(joiner: "and"))"
    return usageError("There are too many arguments: '\(title)' takes \(allowed).")
  }

  func unknownCommand(_ word: String) -> EnclaveError {
    let message = "'\(word.abridged)' is not a command of '\(title)'."
    let near = Spelling.nearest(to: word, among: command.subcommands.map(\.name)).flatMap(child(named:))
    guard let meant = near ?? tree.dropFirst().first(where: { $0.command.name == word }) else {
      return usageError(message)
    }
    return EnclaveError(.invalidArgument, message, hint: "Did you mean '\(meant.title)'?")
  }

  func unknownFlag(_ spelling: String) -> EnclaveError {
    let names = flags.map(\.name)
    // The secret may have been run together with the flag's name, so only the part that we know is quoted.
    for name in names where name.hasSuffix("-file") && spelling.hasPrefix(name.dropLast("-file".count)) {
      let stem = String(name.dropLast("-file".count))
      guard spelling == stem || Spelling.nearest(to: spelling, among: [name]) == nil else { continue }
      return EnclaveError(
        .invalidArgument, "There is no flag \(stem): other users can read a program's arguments.",
        hint: "Use \(name) FILE. A descriptor such as /dev/fd/3 works too.")
    }
    let message = "'\(title)' has no flag \(spelling.abridged)."
    guard spelling.hasPrefix("--"), let near = Spelling.nearest(to: spelling, among: names) else {
      return usageError(message)
    }
    return EnclaveError(.invalidArgument, message, hint: "Did you mean \(near)?")
  }
}

extension String {
  fileprivate var abridged: String {
    let word = prefix { $0 != "=" && !$0.isWhitespace }.prefix(40)
    return String(word).printable + (word.endIndex == endIndex ? "" : "...")
  }
}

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
