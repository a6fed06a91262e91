import EnclaveCoding
import EnclaveCrypto
import EnclaveTPMStructures

/// What the presence service says to a client.
package enum PresenceReply: Hashable, Sendable {
  /// What a key of the asking user pins for the factor.
  case description(PresenceBinding)
  /// A line for the user while they are being authenticated, such as where to put a finger.
  case notice(String)
  case approved
  case signed(P256Signature)
  /// With a sentence that says why.
  case denied(Denial, String)

  package enum Denial: UInt8, Sendable {
    /// The user failed to authenticate.
    case refused = 1
    case cancelled
    /// There is no polkit agent to show the prompt. The client may start one and ask again.
    case noAgent
    /// The factor cannot be checked for this user now.
    case unavailable
    /// The user has no enrolled print.
    case notEnrolled
    /// The connection has no approval that covers the request: it was used, has ended, or was for something else.
    case notApproved
    /// The request broke the protocol, and the service hangs up.
    case malformed
  }
}

extension PresenceReply: PresenceMessage {
  private enum Tag {
    static let binding: UInt8 = 1
    static let signature: UInt8 = 2
    static let denial: UInt8 = 3
    static let text: UInt8 = 4
  }

  private static let maximumTextLength: Int = 3072

  package init(kind: UInt8, taking fields: inout Fields) throws {
    switch kind {
    case 1: self = .description(try PresenceBinding(decoding: fields.take(Tag.binding)))
    case 2: self = .notice(try fields.takeText(Tag.text))
    case 3: self = .approved
    case 4: self = .signed(try P256Signature(rawRepresentation: fields.take(Tag.signature)))
    case 5:
      guard let denial = try fields.take(Tag.denial, length: 1).first.flatMap(Denial.init) else {
        throw Fields.malformed
      }
      self = .denied(denial, try fields.takeText(Tag.text))
    default: throw Fields.malformed
    }
  }

  package func put(into fields: inout Fields) -> UInt8 {
    switch self {
    case .description(let binding):
      fields.put(Tag.binding, binding.encoded)
      return 1
    case .notice(let text):
      fields.put(Tag.text, Array(text.cut(toBytes: Self.maximumTextLength).utf8))
      return 2
    case .approved: return 3
    case .signed(let signature):
      fields.put(Tag.signature, Array(signature.rawRepresentation))
      return 4
    case .denied(let denial, let text):
      fields.put(Tag.denial, [denial.rawValue])
      fields.put(Tag.text, Array(text.cut(toBytes: Self.maximumTextLength).utf8))
      return 5
    }
  }
}
