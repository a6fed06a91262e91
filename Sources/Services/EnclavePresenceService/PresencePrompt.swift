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
    let asked =
      request.isOfEveryKey
      ? "use all of your keys and secrets freely for \(Duration.seconds(request.reuseSeconds).inWords). It is \(program)"
      : "\(request.operation) with \(key)\(reuse). It is \(program), and calls the key \(label)"
    self.init(caller: caller, factor: request.factor, text: "A program asks to \(asked).\(reason)")
  }
}

extension ApprovalRequest {
  /// Without the payload or the reason, which are the user's own business.
  var inLog: String {
    let reuse = reuseSeconds == 0 ? "" : ", reuse \(reuseSeconds) s"
    guard !isOfEveryKey else { return "\(factor.rawValue), every key\(reuse)" }
    return
      "\(factor.rawValue), \(operation) with key \(keyName.hex) \(label.quoted(toBytes: Quotation.labelLength))\(reuse)"
  }

  fileprivate var operation: String {
    switch command {
    case .sign: "sign"
    case .agree: "decrypt or agree on a secret"
    case nil: "do anything"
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
