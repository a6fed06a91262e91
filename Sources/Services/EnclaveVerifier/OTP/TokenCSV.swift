import EnclaveEnrollment

/// The file that `ykman otp yubiotp --config-output` writes, or the log of Yubico's Personalization Tool, as it is or
/// after a spreadsheet has saved it.
package enum TokenCSV {
  package struct Row {
    let line: Int
    let serial: String?
    let id: String
    /// The private id, then the AES key.
    let secrets: SecretBytes
  }

  private struct Columns {
    var serial: Int? = 0
    var publicID: Int = 1
    var privateID: Int = 2
    var key: Int = 3
  }

  package static let maximumLength: Int = 1 << 20
  package static let tooLarge: EnclaveError = EnclaveError(
    .inputTooLarge, "The CSV is over the limit of 1 MiB.", hint: "Split it into several files.")
  /// How the log's other lines start. None of them sets up a slot that types OTPs.
  private static let otherEvents: [String] = [
    "logging start", "oath-hotp", "static password", "challenge-response", "configuration update", "configuration swap",
    "unknown programming mode",
  ]
  private static let layout: String = "Each line is: serial, public id, private id, AES key, and any further columns."

  /// No message quotes a cell, since a secret may have slipped into any of them.
  package static func rows(in file: SecretBytes) throws -> [Row] {
    guard file.count <= maximumLength else { throw tooLarge }
    let (text, isDamaged) = file.asUTF8()
    guard !isDamaged else {
      throw EnclaveError(.malformedInput, "The CSV starts as UTF-16, but is not.", hint: "Save it again as UTF-8.")
    }
    return try text.withUnsafeBytes { text in
      var lines = try CSVLine.all(in: text[...]).filter { !isRemark($0) }[...]
      // Above a header there may be a title, but nothing that looks like a token is ever passed over.
      let preamble = lines.prefix { !$0.cells.contains(where: isKeyLike) }
      if let header = preamble.firstIndex(where: { columns(namedBy: $0) != nil }) { lines = lines[header...] }
      var (rows, layout, firstLines): ([Row], Columns?, [String: Int]) = ([], nil, [:])
      for line in lines {
        if let named = columns(namedBy: line) {
          layout = named
          continue
        }
        if layout == nil, otherEvents.contains(where: line.starts(with:)) { continue }
        let row = try row(from: line, layout ?? columns(ofLogged: line) ?? Columns())
        if let first = firstLines.updateValue(row.line, forKey: row.id) {
          throw fault(line, "repeats the public id of line \(first)", hint: "Keep the one that the key holds now.")
        }
        rows.append(row)
      }
      guard !rows.isEmpty else { throw EnclaveError(.malformedInput, "The CSV holds no token.", hint: Self.layout) }
      return rows
    }
  }

  private static func row(from line: CSVLine, _ columns: Columns) throws -> Row {
    let cells = line.cells
    guard max(columns.serial ?? 0, columns.publicID, columns.privateID, columns.key) < cells.count else {
      throw fault(line, "has too few columns", hint: layout)
    }
    guard let id = OTPToken.publicID(cells[columns.publicID]) else {
      throw fault(line, "has no public id of 2 to 32 modhex letters", hint: layout)
    }
    func secret(_ name: String, at column: Int, length: Int) throws -> SecretBytes {
      guard cells[column].count == 2 * length,
        let bytes = SecretBytes(hex: UnsafeRawBufferPointer(rebasing: cells[column]))
      else {
        throw fault(
          line, "has no \(name) of \(2 * length) hex digits",
          hint: "A spreadsheet may have taken it for a number. Use the file as it was first written.")
      }
      return bytes
    }
    let secrets =
      try secret("private id", at: columns.privateID, length: OTPContents.privateIDLength)
      + secret("AES key", at: columns.key, length: StoredToken.keyLength)
    let serial = columns.serial.map { cells[$0] }.flatMap { $0.isEmpty ? nil : $0 }
    guard serial.map({ $0.count <= 10 && $0.allSatisfy { (0x30...0x39).contains($0) } }) ?? true else {
      throw fault(
        line, "has a serial that is not a whole number of up to 10 digits", hint: "Correct it, or leave it empty.")
    }
    return Row(line: line.number, serial: serial.map { String(decoding: $0, as: UTF8.self) }, id: id, secrets: secrets)
  }

  /// Nil unless the line is a header. One that does not name all three essential columns leaves ykman's order.
  private static func columns(namedBy line: CSVLine) -> Columns? {
    func column(_ words: String...) -> Int? {
      words.lazy.compactMap { word in
        line.cells.firstIndex { cell in
          cell.indices.contains { cell[$0...].starts(with: word.utf8) { $0 | 0x20 == $1 } }
        }
      }.first
    }
    guard !line.cells.contains(where: isKeyLike), let publicID = column("public", "pub", "identity") else { return nil }
    guard let privateID = column("private", "internal", "uid"), let key = column("aes", "secret", "key") else {
      return column("serial", "key", "priv") == nil ? nil : Columns()
    }
    return Columns(serial: column("serial"), publicID: publicID, privateID: privateID, key: key)
  }

  /// Nil unless it is a token's line of the log: event, time, slot, public id, private id, AES key and settings.
  private static func columns(ofLogged line: CSVLine) throws -> Columns? {
    guard line.starts(with: "yubico otp") else { return nil }
    // The time is in the user's locale and is not quoted, so it may take several cells.
    guard let slot = line.cells.firstIndex(where: { $0.elementsEqual("1".utf8) || $0.elementsEqual("2".utf8) }) else {
      throw fault(
        line, "is from the Personalization Tool's log, but names no slot", hint: "Use the log as it was first written.")
    }
    return Columns(serial: nil, publicID: slot + 1, privateID: slot + 2, key: slot + 3)
  }

  private static func isKeyLike(_ cell: CSVLine.Cell) -> Bool {
    cell.count >= 2 * OTPContents.privateIDLength && SecretBytes(hex: UnsafeRawBufferPointer(rebasing: cell)) != nil
  }

  /// A comment, or the line by which a file tells Excel its separator.
  private static func isRemark(_ line: CSVLine) -> Bool {
    // A spreadsheet writes #N/A for a serial that it could not look up, and that line is still a token.
    guard let first = line.cells.first, !line.cells.contains(where: isKeyLike) else { return false }
    return first.elementsEqual("sep".utf8) || (first.first == UInt8(ascii: "#") && columns(namedBy: line) == nil)
  }

  private static func fault(_ line: CSVLine, _ problem: String, hint: String) -> EnclaveError {
    EnclaveError(.malformedInput, "The CSV's line \(line.number) \(problem). Nothing was added.", hint: hint)
  }
}

/// One record of a CSV file (RFC 4180). Its cells point into the file, so that no secret is copied.
struct CSVLine {
  typealias Cell = Slice<UnsafeRawBufferPointer>

  private static let quote: UInt8 = UInt8(ascii: "\"")
  /// Spreadsheets guard text with ="…" or an apostrophe, and joined files bring byte-order marks into the middle.
  private static let marks: [[UInt8]] = [
    [0x20], [0x0D], [quote], [0x3D], [0x27], [0xC2, 0xA0], ByteOrderMark.utf8.bytes,
  ]

  /// Where it starts, counted from 1.
  let number: Int
  /// Without the quotes and white space around them.
  let cells: [Cell]

  /// Whether the first cell starts with these lower-case words, in any letter case.
  func starts(with words: String) -> Bool { cells.first?.starts(with: words.utf8) { $0.lowercased == $1 } ?? false }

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
