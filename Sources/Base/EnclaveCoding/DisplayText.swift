extension String {
  /// The text with an escape in place of each character that could drive a terminal, or hide or reorder what it shows.
  package var printable: String {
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
