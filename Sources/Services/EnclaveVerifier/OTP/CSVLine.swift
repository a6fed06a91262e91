/// One record of a CSV file (RFC 4180). Its cells point into the file, so that no secret is copied.
struct CSVLine {
  typealias Cell = Slice<UnsafeRawBufferPointer>

  private static let quote: UInt8 = UInt8(ascii: "\"")
  /// Spreadsheets guard text with ="…" or an apostrophe, and joined files bring byte-order marks into the middle.
  private static let marks: [[UInt8]] = [[0x20], [0x0D], [quote], [0x3D], [0x27], [0xC2, 0xA0], UTF8.byteOrderMark]

  /// Where it starts, counted from 1.
  let number: Int
  /// Without the quotes and white space around them.
  let cells: [Cell]

  /// The records that hold anything. Commas, semicolons and tabs all separate cells, as none is in a cell that we read.
  static func all(in text: Cell) throws -> [CSVLine] {
    var (lines, cells): ([CSVLine], [Cell]) = ([], [])
    var (cellStart, number, firstNumber, isQuoted) = (text.startIndex, 1, 1, false)
    var firstInCell: UInt8?
    for index in text.startIndex...text.endIndex {
      let byte = index < text.endIndex ? text[index] : 0x0A
      let endsLine = byte == 0x0A || (byte == 0x0D && text[(index + 1)...].first != 0x0A)
      if endsLine { number += 1 }
      if firstInCell == nil, byte != 0x20 { firstInCell = byte }
      // A quote in the middle of a bare cell is an ordinary character.
      if byte == quote, firstInCell == quote { isQuoted.toggle() }
      guard !isQuoted, endsLine || byte == 0x2C || byte == 0x3B || byte == 0x09 else { continue }
      cells.append(trimmed(text[cellStart..<index]))
      (cellStart, firstInCell) = (index + 1, nil)
      guard endsLine else { continue }
      if cells.contains(where: { !$0.isEmpty }) { lines.append(CSVLine(number: firstNumber, cells: cells)) }
      (cells, firstNumber) = ([], number)
    }
    guard !isQuoted else {
      throw EnclaveError(.malformedInput, "The CSV's line \(firstNumber) opens a quote that is never closed.")
    }
    return lines
  }

  private static func trimmed(_ cell: Cell) -> Cell {
    var cell = cell
    while let mark = marks.first(where: { cell.starts(with: $0) }) { cell = cell.dropFirst(mark.count) }
    while let mark = marks.first(where: { cell.suffix($0.count).elementsEqual($0) }) {
      cell = cell.dropLast(mark.count)
    }
    return cell
  }
}
