import EnclaveCrypto

/// age's ASCII armor: strict PEM, with white space allowed around it and CRLF within.
package enum Armor {
  package static let beginning: String = "BEGIN AGE ENCRYPTED FILE"
  static let firstLine: [UInt8] = Array("-----\(beginning)-----".utf8)
  static let lastLine: [UInt8] = Array("-----END AGE ENCRYPTED FILE-----".utf8)
  static let maximumWhiteSpace: Int = 16 << 10
}

final class ArmorReader {
  private let source: Source
  /// The rest of a line that was decoded on its own.
  private var spare: ArraySlice<UInt8> = []
  private var hasEnded: Bool = false

  /// Nil if the input is not armor.
  init?(_ source: Source) throws {
    self.source = source
    try skipWhiteSpace("starts")
    guard try source.starts(with: "-----".utf8) else { return nil }
    guard try nextLine() == Armor.firstLine else {
      throw EnclaveError.notAge("Its first line is not \(String(decoding: Armor.firstLine, as: UTF8.self)).")
    }
  }

  func read(into output: UnsafeMutableRawBufferPointer) throws -> Int {
    if spare.isEmpty, !hasEnded {
      let (read, written) = StrictBase64.decodeLines(try source.peek(StrictBase64.lineDigits + 2), into: output)
      source.skip(read)
      if written > 0 { return written }
      spare = try decodeOneLine()[...]
    }
    let count = spare.withUnsafeBytes(output.fill)
    spare = spare.dropFirst(count)
    return count
  }

  /// Deals with whatever the fast path stops at. Empty only at the end.
  private func decodeOneLine() throws -> [UInt8] {
    guard try !takeLastLine() else { return [] }
    let line = try nextLine()
    let padding = line.reversed().prefix(2).prefix { $0 == UInt8(ascii: "=") }.count
    guard let bytes = StrictBase64.decode(line.dropLast(padding)), !bytes.isEmpty, line.count.isMultiple(of: 4),
      bytes.count <= StrictBase64.lineBytes
    else { throw try cutShort() ?? .badArmor("a line is not strict base64 of up to 64 characters") }
    guard try bytes.count == StrictBase64.lineBytes || takeLastLine() else {
      throw try cutShort() ?? .badArmor("a short line is not followed by the END line")
    }
    return bytes
  }

  /// The fault to report if too little is left to hold the END line.
  private func cutShort() throws -> EnclaveError? {
    try source.peek(Armor.lastLine.count).count < Armor.lastLine.count
      ? .badArmor("the END line is missing or altered, so the file may be cut short") : nil
  }

  private func takeLastLine() throws -> Bool {
    guard try source.starts(with: Armor.lastLine) else { return false }
    source.skip(Armor.lastLine.count)
    try skipWhiteSpace("ends")
    guard try source.peek(1).isEmpty else { throw EnclaveError.badArmor("there is text after the END line") }
    hasEnded = true
    return true
  }

  private func nextLine() throws -> [UInt8] {
    switch try source.line(limit: StrictBase64.lineDigits + 2) {
    case .whole(let read), .unfinished(let read):
      let line = read.last == 0x0d ? Array(read.dropLast()) : read
      // The format forbids it, and its test kit checks that it is refused.
      guard line.last != 0x20, line.last != 0x09 else {
        throw EnclaveError.badArmor("a line ends in white space, which has to be removed")
      }
      return line
    case .tooLong: throw EnclaveError.badArmor("a line is longer than 64 characters, perhaps by white space at its end")
    }
  }

  private func skipWhiteSpace(_ verb: String) throws {
    for _ in 0...Armor.maximumWhiteSpace {
      guard try source.peek(1).first?.isWhiteSpace == true else { return }
      source.skip(1)
    }
    throw EnclaveError.pastLimit("It \(verb) with more than \(Armor.maximumWhiteSpace >> 10) KiB of white space.")
  }
}

final class ArmorWriter {
  private let output: ByteWriter
  private let text: Buffer = Buffer(capacity: 2 * Payload.batchLength)
  /// Bytes that do not yet make a line.
  private let partialLine: Buffer = Buffer(capacity: StrictBase64.lineBytes)

  init(_ output: @escaping ByteWriter) throws {
    self.output = output
    try append(line: Armor.firstLine)
  }

  func write(_ bytes: UnsafeRawBufferPointer) throws {
    var rest = bytes.after(try partialLine.append(copying: bytes))
    guard partialLine.room == 0 else { return }
    try partialLine.drain(to: encode)
    let wholeLines = rest.count - rest.count % StrictBase64.lineBytes
    try encode(rest.first(wholeLines))
    rest = rest.after(wholeLines)
    _ = try partialLine.append(copying: rest)
    try text.drain(to: output)
  }

  func finish() throws {
    try partialLine.drain(to: encode)
    try append(line: Armor.lastLine)
    try text.drain(to: output)
  }

  private func append(line: [UInt8]) throws { _ = try (line + [0x0a]).withUnsafeBytes(text.append(copying:)) }

  private func encode(_ bytes: UnsafeRawBufferPointer) throws {
    var rest = bytes
    while rest.count > 0 {
      try text.append { room in
        let (read, written) = StrictBase64.encodeLines(rest, into: room)
        rest = rest.after(read)
        return written
      }
      if rest.count > 0 { try text.drain(to: output) }
    }
  }
}
