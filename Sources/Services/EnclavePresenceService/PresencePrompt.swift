import EnclaveCoding
import EnclaveCrypto
import EnclavePresence
import EnclaveTPMStructures

/// What a user is asked.
package struct PresencePrompt: Hashable, Sendable {
  package let caller: PresenceCaller
  package let factor: PresenceFactor
  /// One printable line. Whatever the client chose stands in double quotes.
  package let text: String

  package init(caller: PresenceCaller, factor: PresenceFactor, text: String) {
    self.caller = caller
    self.factor = factor
    self.text = text
  }

  package init(for request: ApprovalRequest, from caller: PresenceCaller) {
    let program = caller.program.quoted(toBytes: Quotation.programLength)
    let key = "key \(request.keyName.prefix(8).hex), which it calls \(request.quotedLabel)"
    let reuse =
      request.reuseSeconds == 0
      ? "" : ", and to use that key freely for \(Duration.seconds(request.reuseSeconds).inWords)"
    let reason =
      request.reason.isEmpty ? "" : " Its reason: \(request.reason.quoted(toBytes: Quotation.reasonLength))"
    self.init(
      caller: caller, factor: request.factor,
      text: "The program \(program) asks to \(request.operation) with \(key)\(reuse).\(reason)")
  }
}

extension ApprovalRequest {
  /// Without the payload or the reason, which are the user's own business.
  var inLog: String {
    let reuse = reuseSeconds == 0 ? "" : ", reuse \(reuseSeconds) s"
    return "\(factor.rawValue), \(operation) with key \(keyName.hex) \(quotedLabel)\(reuse)"
  }

  fileprivate var operation: String {
    switch command {
    case .sign: "sign"
    case .agree: "decrypt or agree on a secret"
    }
  }

  /// A stored key's label comes down to its name.
  fileprivate var quotedLabel: String {
    let opening = "the key \""
    let isNamed = keyLabel.hasPrefix(opening) && keyLabel.hasSuffix("\"")
    return (isNamed ? String(keyLabel.dropFirst(opening.count).dropLast()) : keyLabel)
      .quoted(toBytes: Quotation.labelLength)
  }
}
