import EnclaveCoding
import EnclaveCommandLine

/// A table or a JSON array of many entries. It keeps only their text, and writes nothing until it is whole.
struct LongListing {
  /// Small, since one buffer that doubled would take three times the room while it did.
  private static let pieceLength: Int = 64 << 10

  private let wantsJSON: Bool
  /// A line for each entry. In a table, tabs part its cells, which hold no control character.
  private var pieces: [[UInt8]] = []
  private var columns: Layout.Columns = Layout.Columns()

  var isEmpty: Bool { pieces.isEmpty }

  init(_ arguments: Arguments) { wantsJSON = arguments.has(.json) }

  mutating func add(report: @autoclosure () throws -> JSON, row: @autoclosure () -> [String]) rethrows {
    let line: String
    if wantsJSON {
      line = (isEmpty ? "" : ",") + (try report().text)
    } else {
      let row = row()
      columns.widen(for: row)
      line = row.joined(separator: "\t") + "\n"
    }
    if pieces.last.map({ $0.count + line.utf8.count > $0.capacity }) ?? true {
      pieces.append([])
      pieces[pieces.count - 1].reserveCapacity(Self.pieceLength)
    }
    pieces[pieces.count - 1] += line.utf8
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
    for piece in pieces {
      let rows = piece.split(separator: UInt8(ascii: "\n")).map { line in
        line.split(separator: UInt8(ascii: "\t"), omittingEmptySubsequences: false).map {
          String(decoding: $0, as: UTF8.self)
        }
      }
      try output.write(Array(rows.map(columns.line).joined().utf8))
    }
    try output.finish()
  }
}
