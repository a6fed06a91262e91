import FoundationEssentials

/// One block of RFC 7468 text.
package struct PEMBlock: Sendable, Equatable {
  package static let tpmKeyLabel: String = "TSS2 PRIVATE KEY"

  package let label: String
  package let bytes: [UInt8]

  package init(label: String, bytes: [UInt8]) {
    self.label = label
    self.bytes = bytes
  }

  /// Wrapped at 64 columns, and ending in a line feed.
  package var text: String {
    let body = TextEncoding.base64.encode(bytes)
    let lines = stride(from: 0, to: body.count, by: 64).map { String(decoding: body[$0...].prefix(64), as: UTF8.self) }
    return (["-----BEGIN \(label)-----"] + lines + ["-----END \(label)-----\n"]).joined(separator: "\n")
  }

  /// Every block, whatever the line ends, wrapping, byte-order mark and text around them. There may be none.
  package static func all(in input: some DataProtocol) throws -> [PEMBlock] {
    try Armored.all(in: InputText(input.withContiguousBytes { Data($0) })).map { try $0.decoded() }
  }

  /// As `all`, for a key file, which may have come through a variable or a secret store.
  package static func all(unwrapping input: some DataProtocol) throws -> [PEMBlock] {
    let found: [PEMBlock]? = try InputText(input.withContiguousBytes { Data($0) }).unwrapping { text in
      let blocks = try all(in: text.bytes)
      return blocks.isEmpty ? nil : blocks
    }
    return found ?? []
  }

  /// A block that is not decoded yet, so that one can be refused by its label alone.
  struct Armored {
    private static let longestLabel: Int = 64

    let label: String
    let body: InputText

    static func all(in text: InputText) throws -> [Armored] {
      var blocks: [Armored] = []
      var offset = 0
      while let begin = text.find("-----BEGIN ", from: offset) {
        guard let dashes = text.find("-----", from: begin.upperBound),
          let label = label(text[begin.upperBound..<dashes.lowerBound])
        else { throw damaged("The BEGIN line of a PEM block is damaged.") }
        guard let end = text.find("-----END \(label)-----", from: dashes.upperBound) else {
          throw damaged("The PEM block \"\(label)\" has no END line, so it may have been cut short.")
        }
        blocks.append(Armored(label: label, body: text[dashes.upperBound..<end.lowerBound]))
        offset = end.upperBound
      }
      return blocks
    }

    func decoded() throws -> PEMBlock {
      guard let bytes = body.decoded(as: .base64) else {
        throw Self.damaged("The PEM block \"\(label)\" is damaged: its content is not base64.")
      }
      return PEMBlock(label: label, bytes: bytes.withUnsafeBytes { [UInt8]($0) })
    }

    // Labels appear in messages. With no lower case allowed, a broken line cannot bring a key's base64 along.
    private static func label(_ text: InputText) -> String? {
      let isPlain = text.bytes.count <= longestLabel && text.bytes.allSatisfy { (0x20...0x5f).contains($0) }
      return isPlain ? text.string : nil
    }

    private static func damaged(_ message: String) -> EnclaveError {
      EnclaveError(.malformedInput, message, hint: "Copy the whole file again from its source or a backup.")
    }
  }
}
