import EnclaveCrypto

/// Sixteen letters that stand for four bits each. They decode straight into memory that is wiped.
package struct Digits: Sendable {
  package static let hex: Digits = Digits(letters: Array("0123456789abcdef".utf8))
  /// Letters that most keyboard layouts have in the same place.
  package static let modhex: Digits = Digits(letters: Array("cbdefghijklnrtuv".utf8))

  private let letters: [UInt8]

  /// Takes either letter case.
  package func decode(_ text: some Collection<UInt8>) -> SecretBytes? {
    var isValid = text.count.isMultiple(of: 2)
    let bytes = SecretBytes(count: text.count / 2) { bytes in
      for (place, letter) in zip(0..<2 * bytes.count, text) {
        let value = letters.firstIndex(of: letter.lowercased)
        isValid = isValid && value != nil
        bytes[place / 2] = bytes[place / 2] << 4 | UInt8(clamping: value ?? 0)
      }
    }
    return isValid ? bytes : nil
  }

  package func encode(_ bytes: SecretBytes) -> String {
    bytes.withUnsafeBytes {
      String(decoding: $0.flatMap { [letters[Int($0 >> 4)], letters[Int($0 & 15)]] }, as: UTF8.self)
    }
  }
}
