import EnclaveCrypto

/// The framing of age's plugin protocol: stanzas in both directions. File keys and passcodes travel in their bodies,
/// so everything stays in wiped memory, unlike a header.
package final class PluginChannel {
  package struct Message {
    package let command: String
    package let arguments: [String]
    package let body: SecretBytes
  }

  /// The limit is on a whole conversation.
  private let input: Buffer = Buffer(capacity: 2 << 20, isSecret: true)
  private var offset: Int = 0
  private let read: ByteReader
  private let write: ByteWriter

  package init(read: @escaping ByteReader, write: @escaping ByteWriter) { (self.read, self.write) = (read, write) }

  package static func violation(_ fault: String) -> EnclaveError {
    EnclaveError(
      .malformedInput, "The input is not age's plugin protocol: \(fault).", hint: "Let age start this program.")
  }

  package func receive() throws -> Message {
    let first = try line()
    let words = first.after(Header.stanzaMark.count).split(separator: 0x20, omittingEmptySubsequences: false)
    guard first.starts(with: Header.stanzaMark), let command = words.first, words.allSatisfy(Header.isWord) else {
      throw Self.violation("a line is not a command")
    }
    var pieces: [SecretBytes] = []
    repeat {
      let digits = try line()
      guard digits.count <= StrictBase64.lineDigits, let piece = StrictBase64.decodeSecret(digits) else {
        throw Self.violation("a body is not strict base64 in lines of 64 characters")
      }
      pieces.append(piece)
    } while pieces.last?.count == StrictBase64.lineBytes
    return Message(
      command: String(decoding: command, as: UTF8.self),
      arguments: words.dropFirst().map { String(decoding: $0, as: UTF8.self) }, body: SecretBytes(joining: pieces))
  }

  package func send(_ words: [String], body: SecretBytes = .empty) throws {
    let lines = Buffer(
      capacity: (body.count / StrictBase64.lineBytes + 1) * (StrictBase64.lineDigits + 1), isSecret: true)
    try lines.append { text in body.withUnsafeBytes { StrictBase64.encodeLines($0, into: text).written } }
    // Padding is left out, and a short line ends the body even if it has to be empty.
    let digits = lines.bytes.dropLast().prefix { $0 != UInt8(ascii: "=") }
    let end = !body.isEmpty && body.count.isMultiple(of: StrictBase64.lineBytes) ? "\n\n" : "\n"
    let heading = SecretBytes(Header.stanzaMark) + SecretBytes(words.joined(separator: " ") + "\n")
    try SecretBytes(joining: [heading, SecretBytes(digits), SecretBytes(end)]).withUnsafeBytes(write)
  }

  /// Without its LF. The buffer is never reused, so the bytes stay valid.
  private func line() throws -> UnsafeRawBufferPointer {
    var searched = offset
    while true {
      if let end = input.bytes[searched...].firstIndex(of: 0x0a) {
        defer { offset = end + 1 }
        return input.bytes.first(end).after(offset)
      }
      searched = input.count
      guard input.room > 0 else { throw EnclaveError.pastLimit("The plugin's input is over the limit of 2 MiB.") }
      guard try input.append(read) > 0 else { throw Self.violation("it ends early") }
    }
  }
}
