import EnclaveCoding
import EnclaveCrypto
import EnclavePresence
import EnclaveTPMStructures

/// What a user is asked.
package struct PresencePrompt: Hashable, Sendable {
  package let caller: PresenceCaller
  package let factor: PresenceFactor
  /// One printable line with no markup. Whatever the client chose stands in double quotes, after all that is granted.
  package let text: String

  package init(caller: PresenceCaller, factor: PresenceFactor, text: String) {
    self.caller = caller
    self.factor = factor
    self.text = text
  }

  package init(for request: ApprovalRequest, from caller: PresenceCaller) {
    let key = "key \(request.keyName.prefix(8).hex)"
    let program = caller.program.withoutMarkup.quoted(toBytes: Quotation.programLength)
    let label = request.label.withoutMarkup.quoted(toBytes: Quotation.labelLength)
    let reuse =
      request.reuseSeconds == 0
      ? "" : ", and to use that key freely for \(Duration.seconds(request.reuseSeconds).inWords)"
    let reason =
      request.reason.isEmpty
      ? "" : " Its reason: \(request.reason.withoutMarkup.quoted(toBytes: Quotation.reasonLength))"
    self.init(
      caller: caller, factor: request.factor,
      text: "A program asks to \(request.operation) with \(key)\(reuse). "
        + "It is \(program), and calls the key \(label).\(reason)")
  }
}

extension ApprovalRequest {
  /// Without the payload or the reason, which are the user's own business.
  var inLog: String {
    let reuse = reuseSeconds == 0 ? "" : ", reuse \(reuseSeconds) s"
    return
      "\(factor.rawValue), \(operation) with key \(keyName.hex) \(label.quoted(toBytes: Quotation.labelLength))\(reuse)"
  }

  fileprivate var operation: String {
    switch command {
    case .sign: "sign"
    case .agree: "decrypt or agree on a secret"
    }
  }

  /// A stored key's label comes down to its name.
  fileprivate var label: String {
    let opening = "the key \""
    let isNamed = keyLabel.hasPrefix(opening) && keyLabel.hasSuffix("\"")
    return isNamed ? String(keyLabel.dropFirst(opening.count).dropLast()) : keyLabel
  }
}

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
