import EnclaveCoding
import EnclaveCrypto
import EnclavePresence

/// How many UTF-8 bytes of a client's own words are shown.
enum Quotation {
  static let programLength: Int = 256
  static let labelLength: Int = 160
  static let reasonLength: Int = ApprovalRequest.maximumTextLength
}

extension String {
  /// A client's words as one printable line in double quotes. Nothing inside looks like the closing quote, and no run
  /// of spaces can push the rest onto a line of its own.
  func quoted(toBytes limit: Int) -> String {
    var words = String.UnicodeScalarView()
    for scalar in printable.unicodeScalars {
      let plain: Unicode.Scalar = scalar.looksLikeQuote ? "'" : scalar.looksBlank ? " " : scalar
      if plain == words.last, plain == "'" || plain == " " { continue }
      words.append(plain)
    }
    return "\"\(String(words).cut(toBytes: limit))\""
  }
}

extension Unicode.Scalar {
  /// Unicode's quotation marks, and the primes, modifier letters and ornaments that pass for them.
  fileprivate var looksLikeQuote: Bool {
    switch value {
    case 0x2b9...0x2bd, 0x2dd, 0x2ee, 0x2f5, 0x2f6, 0x5f4, 0x2032...0x2037, 0x275b...0x275e, 0x3003: true
    default: properties.isQuotationMark
    }
  }

  /// White space, the Hangul fillers and the empty Braille cell.
  fileprivate var looksBlank: Bool {
    properties.isWhitespace || [0x115f, 0x1160, 0x2800, 0x3164, 0xffa0].contains(value)
  }
}
