/// Plain text for people to read.
package enum Layout {
  private static let width: Int = 80
  private static let widestTerm: Int = 28

  /// The widths of a table's columns. The last cell of a row is never padded, so it may be of any length.
  package struct Columns {
    private var widths: [Int] = []

    package init() {}

    package mutating func widen(for row: [String]) {
      for (column, cell) in row.dropLast().enumerated() {
        if column == widths.count { widths.append(0) }
        widths[column] = max(widths[column], cell.count)
      }
    }

    /// How many spaces follow a cell that is not its row's last.
    package func gap(after cell: String, in column: Int) -> Int {
      column < widths.count ? max(0, widths[column] + 2 - cell.count) : 0
    }

    package func line(_ row: [String]) -> String {
      row.dropLast().enumerated().map { $1 + String(repeating: " ", count: gap(after: $1, in: $0)) }.joined()
        + (row.last ?? "") + "\n"
    }
  }

  /// Aligns cells in columns.
  package static func table(_ rows: [[String]]) -> String {
    var columns = Columns()
    for row in rows { columns.widen(for: row) }
    return rows.map(columns.line).joined()
  }

  /// Terms on the left, with their wrapped explanations on the right.
  static func definitions(_ entries: [(term: String, text: String)]) -> String {
    let column = (entries.map(\.term.count).filter { $0 <= widestTerm }.max() ?? 0) + 4
    return entries.map { term, text in
      let fits = term.count + 4 <= column
      return (fits ? "" : "  \(term)\n") + wrapped(text, after: padded(fits ? "  \(term)" : "", to: column))
    }.joined()
  }

  static func wrapped(_ text: String, after lead: String = "") -> String {
    wrapped(text.split(separator: " ").map(String.init), after: lead, indent: lead.count)
  }

  /// Fills lines with `pieces`, none of which is broken.
  static func wrapped(_ pieces: [String], after lead: String, indent: Int) -> String {
    var result = ""
    var line = lead + (pieces.first ?? "")
    for piece in pieces.dropFirst() {
      if line.count + 1 + piece.count > width {
        result += line + "\n"
        line = padded("", to: indent) + piece
      } else {
        line += " " + piece
      }
    }
    return result + line + "\n"
  }

  private static func padded(_ text: String, to length: Int) -> String {
    text + String(repeating: " ", count: max(length - text.count, 0))
  }
}

extension [String] {
  /// As in a sentence: `a, b or c`.
  package func listed(joiner: String) -> String {
    guard let last, count > 1 else { return joined() }
    return "\(dropLast().joined(separator: ", ")) \(joiner) \(last)"
  }
}
