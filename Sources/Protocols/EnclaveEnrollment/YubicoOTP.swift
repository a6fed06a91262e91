import EnclaveCrypto

/// What a YubiKey types: its public id, then one AES block, both in modhex.
package struct YubicoOTP: Sendable {
  package static let longestPublicID: Int = 16
  private static let blockLength: Int = 16
  private static let longestInput: Int = 1024

  /// In lower-case modhex. A token can be set up with none.
  package let publicID: String
  package let block: SecretBytes

  /// Takes either letter case, white space around it, and the URL that a key gives by NFC.
  package init(parsing input: SecretBytes) throws {
    let decoded = input.withUnsafeBytes { bytes -> SecretBytes? in
      guard bytes.count <= Self.longestInput, let last = bytes.lastIndex(where: { $0 > 0x20 }) else { return nil }
      var text = bytes[...last].drop { $0 <= 0x20 }
      if text.contains(UInt8(ascii: "/")), let mark = text.lastIndex(where: "/#=?".utf8.contains) {
        text = text[(mark + 1)...]
      }
      return Modhex.decode(text)
    }
    guard let decoded, (0...Self.longestPublicID).contains(decoded.count - Self.blockLength) else {
      throw EnclaveError(
        .malformedInput, "That is not a Yubico OTP, which is usually 44 letters from \"cbdefghijklnrtuv\".",
        hint: "Touch the key again. Under a keyboard layout such as Dvorak it types other letters.")
    }
    publicID = Modhex.encode(decoded.prefix(decoded.count - Self.blockLength))
    block = decoded.dropFirst(decoded.count - Self.blockLength)
  }

  package var text: String { publicID + Modhex.encode(block) }
}

/// Yubico's spelling of hex, in letters that most keyboard layouts have in the same place.
package enum Modhex {
  private static let letters: [UInt8] = Array("cbdefghijklnrtuv".utf8)
  private static let hexDigits: [UInt8] = Array("0123456789abcdef".utf8)

  /// Takes either letter case.
  package static func decode(_ text: some Collection<UInt8>) -> SecretBytes? {
    let hex = SecretBytes(count: text.count) { hex in
      for (place, letter) in text.enumerated() {
        // Any other letter leaves a zero byte, which is no hex digit.
        if let value = letters.firstIndex(of: letter.lowercased) { hex[place] = hexDigits[value] }
      }
    }
    return hex.withUnsafeBytes { SecretBytes(hex: $0) }
  }

  package static func encode(_ bytes: SecretBytes) -> String {
    bytes.withUnsafeBytes {
      String(decoding: $0.flatMap { [letters[Int($0 >> 4)], letters[Int($0 & 15)]] }, as: UTF8.self)
    }
  }
}
