import EnclaveCrypto

/// What a YubiKey sends: its public id, then one AES block.
package struct YubicoOTP: Equatable, Sendable {
  package static let longestPublicID: Int = 16
  private static let blockLength: Int = 16

  /// In lower-case modhex. A token can be set up with none.
  package let publicID: String
  package let block: SecretBytes

  /// Nil unless it has the length of one.
  init?(_ bytes: SecretBytes) {
    let idLength = bytes.count - Self.blockLength
    guard (0...Self.longestPublicID).contains(idLength) else { return nil }
    publicID = Modhex.encode(bytes.prefix(idLength))
    block = bytes.dropFirst(idLength)
  }

  package var text: String { publicID + Modhex.encode(block) }
}

/// An OTP as it came out of a keyboard layout.
///
/// Layouts share letters, so that about one OTP in a hundred under Colemak is also well formed under QWERTY. Nothing
/// here picks a reading: only a token's key can show which is real.
package struct TypedOTP: Sendable {
  private static let longestInput: Int = 1024

  /// There is at least one, and no two are alike.
  package let readings: [YubicoOTP]
  /// For a message: modhex if there is one reading, and else the letters as they were typed.
  package let text: String

  /// Takes either letter case, white space around it, and the URL that a key gives by NFC.
  package init(parsing input: SecretBytes) throws {
    let typed = input.withUnsafeBytes { bytes -> SecretBytes in
      guard bytes.count <= Self.longestInput, let last = bytes.lastIndex(where: { $0 > 0x20 }) else { return .empty }
      var text = bytes[...last].drop { $0 <= 0x20 }
      if text.contains(UInt8(ascii: "/")), let mark = text.lastIndex(where: "/#=?".utf8.contains) {
        text = text[(mark + 1)...]
      }
      return SecretBytes(UnsafeRawBufferPointer(rebasing: text))
    }
    var readings: [YubicoOTP] = []
    for layout in KeyboardLayout.all {
      let reading = typed.withUnsafeBytes { layout.decode($0) }.flatMap(YubicoOTP.init)
      if let reading, !readings.contains(reading) { readings.append(reading) }
    }
    guard let first = readings.first else {
      throw EnclaveError(
        .malformedInput, "That is not a Yubico OTP, which is usually 44 letters from \"cbdefghijklnrtuv\".",
        hint: "Touch the key again. If your keyboard layout is a rare one, switch to a US layout first.")
    }
    self.readings = readings
    text = readings.count == 1 ? first.text : typed.withUnsafeBytes { String(decoding: $0, as: UTF8.self) }
  }
}

/// What a layout makes of the sixteen keys that a YubiKey presses.
struct KeyboardLayout: Sendable {
  /// QWERTZ and AZERTY have these keys in the same places.
  static let qwerty: KeyboardLayout = KeyboardLayout(Modhex.alphabet, "CBDEFGHIJKLNRTUV")
  /// As xkeyboard-config defines them.
  static let all: [KeyboardLayout] = [
    qwerty,
    KeyboardLayout("jxe.uidchtnbpygk", "JXE>UIDCHTNBPYGK"),  // Dvorak
    KeyboardLayout("cbsftdhuneikpglv", "CBSFTDHUNEIKPGLV"),  // Colemak
    KeyboardLayout("dzsftgmuneikpblv", "DZSFTGMUNEIKPBLV"),  // Colemak-DH
    KeyboardLayout("mvhrtgyuneokwbfc", "MVHRTGYUNEOKWBFC"),  // Workman
    KeyboardLayout("cbedtgyrniopfkuv", "CBEDTGYRNIOPFKUV"),  // Norman
    KeyboardLayout("äzaleosgnrtbcwhp", "ÄZALEOSGNRTBCWHP"),  // Neo
    KeyboardLayout("xkipe,cdtsr'oèv.", "XKIPE;CDTSR?OÈV:"),  // Bépo
    KeyboardLayout("cbdefghıjklnrtuv", "CBDEFGHIJKLNRTUV"),  // Turkish Q
    KeyboardLayout("vçeğaütnkmlzıorc", "VÇEĞAÜTNKMLZIORC"),  // Turkish F
    KeyboardLayout("сивуапршолдткегм", "СИВУАПРШОЛДТКЕГМ"),  // Russian and Ukrainian
    KeyboardLayout("ψβδεφγηιξκλνρτθω", "ΨΒΔΕΦΓΗΙΞΚΛΝΡΤΘΩ"),  // Greek
  ]

  private static let hexDigits: [UInt8] = Array("0123456789abcdef".utf8)

  /// In UTF-8: the sixteen plain letters in the order of their values, then the shifted ones.
  private let letters: [[UInt8]]

  private init(_ plain: String, _ shifted: String) { letters = (plain + shifted).unicodeScalars.map { Array($0.utf8) } }

  /// Nil unless `text` is whole bytes in this layout's letters.
  func decode(_ text: some Collection<UInt8>) -> SecretBytes? {
    var rest = text[...]
    let hex = SecretBytes(capacity: text.count) { hex in
      var count = 0
      while let place = letters.firstIndex(where: { rest.starts(with: $0) }) {
        hex[count] = Self.hexDigits[place % 16]
        count += 1
        rest = rest.dropFirst(letters[place].count)
      }
      return count
    }
    return rest.isEmpty ? hex.withUnsafeBytes { SecretBytes(hex: $0) } : nil
  }
}

/// Yubico's spelling of hex, in letters that most keyboard layouts have in the same place.
package enum Modhex {
  fileprivate static let alphabet: String = "cbdefghijklnrtuv"
  private static let letters: [UInt8] = Array(alphabet.utf8)

  /// Takes either letter case.
  package static func decode(_ text: some Collection<UInt8>) -> SecretBytes? { KeyboardLayout.qwerty.decode(text) }

  package static func encode(_ bytes: SecretBytes) -> String {
    bytes.withUnsafeBytes {
      String(decoding: $0.flatMap { [letters[Int($0 >> 4)], letters[Int($0 & 15)]] }, as: UTF8.self)
    }
  }
}
