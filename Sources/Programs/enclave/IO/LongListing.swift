import EnclaveCoding
import EnclaveCommandLine

/// A table or a JSON array of many entries. It keeps only their text, and writes nothing until it is whole.
struct LongListing {
  /// Small, since one buffer that doubled would take three times the room while it did.
  private static let pieceLength: Int = 64 << 10
  private static let tab: UInt8 = UInt8(ascii: "\t")
  private static let lineEnd: UInt8 = UInt8(ascii: "\n")

  private let wantsJSON: Bool
  /// A line for each entry. In a table, tabs part its cells, which hold no control character, and no cell spans two pieces.
  private var pieces: [[UInt8]] = []
  private var columns: Layout.Columns = Layout.Columns()

  var isEmpty: Bool { pieces.isEmpty }

  init(_ arguments: Arguments) { wantsJSON = arguments.has(.json) }

  mutating func add(report: @autoclosure () throws -> JSON, row: @autoclosure () -> [String]) rethrows {
    guard !wantsJSON else { return append((isEmpty ? "" : ",") + (try report().text)) }
    let row = row()
    columns.widen(for: row)
    for (column, cell) in row.enumerated() { append(cell, ending: column == row.count - 1 ? Self.lineEnd : Self.tab) }
  }

  private mutating func append(_ text: String, ending: UInt8? = nil) {
    if pieces.last.map({ $0.count + text.utf8.count >= $0.capacity }) ?? true {
      pieces.append([])
      pieces[pieces.count - 1].reserveCapacity(Self.pieceLength)
    }
    pieces[pieces.count - 1] += text.utf8
    if let ending { pieces[pieces.count - 1].append(ending) }
  }

  /// Only a terminal gets the heading, so that a script has none to skip.
  func finish(_ output: Output, heading: [String]) throws {
    if wantsJSON {
      for piece in [Array("[".utf8)] + pieces { try output.write(piece) }
      return try output.finish(text: "]\n")
    }
    var columns = columns
    if output.isTerminal, !heading.isEmpty {
      columns.widen(for: heading)
      try output.write(Array(columns.line(heading).utf8))
    }
    var column = 0
    for piece in pieces {
      var (text, rest): ([UInt8], ArraySlice<UInt8>) = ([], piece[...])
      while let end = rest.firstIndex(where: { $0 == Self.tab || $0 == Self.lineEnd }) {
        text += rest[..<end]
        if rest[end] == Self.tab {
          let gap = columns.gap(after: String(decoding: rest[..<end], as: UTF8.self), in: column)
          text += repeatElement(UInt8(ascii: " "), count: gap)
          column += 1
        } else {
          text.append(Self.lineEnd)
          column = 0
        }
        rest = rest[(end + 1)...]
      }
      try output.write(text)
    }
    try output.finish()
  }
}
