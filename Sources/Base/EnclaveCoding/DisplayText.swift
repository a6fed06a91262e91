extension String {
  /// The text with an escape in place of each character that could drive a terminal, or hide or reorder what it shows.
  package var printable: String {
    guard unicodeScalars.contains(where: \.needsEscape) else { return self }
    var result = ""
    for scalar in unicodeScalars {
      switch scalar {
      case "\n": result += "\\n"
      case "\r": result += "\\r"
      case "\t": result += "\\t"
      case _ where scalar.needsEscape: result += "\\u{\(String(scalar.value, radix: 16))}"
      default: result.unicodeScalars.append(scalar)
      }
    }
    return result
  }
}

extension Unicode.Scalar {
  fileprivate var needsEscape: Bool {
    if isASCII { return value < 0x20 || value == 0x7f }
    switch properties.generalCategory {
    case .control, .lineSeparator, .paragraphSeparator: return true
    // Persian, the Indic scripts and emoji need the two joiners.
    case .format: return !properties.isJoinControl
    default: return false
    }
  }
}

extension String {
  /// What is before and after the first `separator`. By scalars, since a combining mark would fuse with it.
  package func cut(at separator: Unicode.Scalar) -> (String, String)? {
    unicodeScalars.firstIndex(of: separator).map {
      (String(unicodeScalars[..<$0]), String(unicodeScalars[$0...].dropFirst()))
    }
  }

  /// Cut between scalars, with an ellipsis that counts toward `limit`.
  package func cut(toBytes limit: Int) -> String {
    guard utf8.count > limit else { return self }
    var room = limit - 3
    let kept = unicodeScalars.prefix { scalar in
      room -= scalar.utf8.count
      return room >= 0
    }
    return String(kept) + "..."
  }
}

extension String {
  /// A client's words as one printable line in double quotes. Nothing inside looks like the closing quote, and no run
  /// of spaces can push the rest onto a line of its own.
  package func quoted(toBytes limit: Int) -> String {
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
