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
      return Digits.modhex.decode(text)
    }
    guard let decoded, (0...Self.longestPublicID).contains(decoded.count - Self.blockLength) else {
      throw EnclaveError(
        .malformedInput, "That is not a Yubico OTP, which is usually 44 letters from \"cbdefghijklnrtuv\".",
        hint: "Touch the key again. Under a keyboard layout such as Dvorak it types other letters.")
    }
    publicID = Digits.modhex.encode(decoded.prefix(decoded.count - Self.blockLength))
    block = decoded.dropFirst(decoded.count - Self.blockLength)
  }

  package var text: String { publicID + Digits.modhex.encode(block) }
}
