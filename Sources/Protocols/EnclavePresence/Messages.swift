// EnclavePresence: the messages between the presence service and its clients.

import EnclaveCoding
import EnclaveCrypto
import EnclaveTPMStructures

/// A request or a reply: a kind, and that kind's fields.
package protocol PresenceMessage {
  init(kind: UInt8, taking fields: inout Fields) throws
  /// Returns the kind.
  func put(into fields: inout Fields) -> UInt8
}

/// One message on the socket: a version byte, a kind byte, the length of the fields (2 bytes), and the fields.
package enum Frame {
  package static let defaultSocket: String = "/run/enclave/presence.sock"
  package static let version: UInt8 = 1
  package static let maximumLength: Int = 4096
  private static let headerLength: Int = 4

  package static func encode(_ message: some PresenceMessage) throws -> [UInt8] {
    var fields = Fields()
    let kind = message.put(into: &fields)
    let body = try fields.encoded()
    guard headerLength + body.count <= maximumLength else { throw tooLong }
    return [version, kind] + Fields.bytes(of: UInt16(clamping: body.count)) + body
  }

  /// Takes the first message off `buffer`, or returns nil until all of it is there. A wrong version or length is refused
  /// as soon as it arrives, so a buffer never has to grow past `maximumLength`.
  package static func take<Message: PresenceMessage>(_ type: Message.Type, from buffer: inout [UInt8]) throws
    -> Message?
  {
    if let found = buffer.first, found != version {
      throw EnclaveError(
        found > version ? .newerFormat : .malformedInput,
        "A presence message has version \(found), and this release speaks version \(version).")
    }
    guard buffer.count >= headerLength else { return nil }
    let length = headerLength + Int(Fields.number(buffer[2..<headerLength]))
    guard length <= maximumLength else { throw tooLong }
    guard buffer.count >= length else { return nil }
    var fields = try Fields(decoding: buffer[headerLength..<length])
    let message = try Message(kind: buffer[1], taking: &fields)
    try fields.finish()
    buffer.removeFirst(length)
    return message
  }

  private static let tooLong: EnclaveError = EnclaveError(
    .inputTooLarge, "A presence message is over \(maximumLength) bytes.")
}

/// What a client says to the presence service.
package enum PresenceRequest: Hashable, Sendable {
  /// Asks what a key would pin for this factor. Nobody is prompted.
  case describe(PresenceFactor)
  /// Asks the service to authenticate the user. It answers with any notices, then `approved` or `denied`.
  case approve(ApprovalRequest)
  /// Asks for the signature that the TPM wants, under this connection's approval.
  case sign(nonce: [UInt8], KeyCommand)
  /// The same under an approval of every key, for the key of this Name and factor.
  case signForKey(nonce: [UInt8], KeyCommand, keyName: [UInt8], PresenceFactor)
}

/// What a user is asked to approve.
package struct ApprovalRequest: Hashable, Sendable {
  package static let longestReuseSeconds: UInt32 = 300
  /// The most UTF-8 bytes in a label or a reason.
  package static let maximumTextLength: Int = 512

  package let factor: PresenceFactor
  /// The key's Name in the TPM. The approval is bound to this, and `keyLabel` is only what the client calls it.
  package let keyName: [UInt8]
  /// How to refer to the key in mid-sentence, such as `the key "device"`.
  package let keyLabel: String
  /// The first use, and without a reuse time the only one. Nil in an approval of every key.
  package let command: KeyCommand?
  package let reason: String
  package let reuseSeconds: UInt32

  package init(
    factor: PresenceFactor, keyName: [UInt8], keyLabel: String, command: KeyCommand?, reason: String,
    reuseSeconds: UInt32
  ) {
    self.factor = factor
    self.keyName = keyName
    self.keyLabel = keyLabel.cut(toBytes: Self.maximumTextLength)
    self.command = command
    self.reason = reason.cut(toBytes: Self.maximumTextLength)
    self.reuseSeconds = reuseSeconds
  }

  /// An approval of each of the user's keys that `factor` is enough for.
  package init(ofEveryKeyBy factor: PresenceFactor, reason: String, reuseSeconds: UInt32) {
    self.init(factor: factor, keyName: [], keyLabel: "", command: nil, reason: reason, reuseSeconds: reuseSeconds)
  }

  package var isOfEveryKey: Bool { command == nil }

  /// A finger from today's prints is also any finger, and shows that the user is there.
  package func coversAnyKey(with needed: PresenceFactor) -> Bool {
    isOfEveryKey && (needed == factor || factor == .biometryCurrentSet)
  }
}

extension PresenceRequest: PresenceMessage {
  private enum Tag {
    static let factor: UInt8 = 1
    static let keyName: UInt8 = 2
    static let keyLabel: UInt8 = 3
    static let reason: UInt8 = 4
    static let reuseSeconds: UInt8 = 5
    static let nonce: UInt8 = 6
    static let digest: UInt8 = 7
    static let peer: UInt8 = 8
  }

  /// SHA-256's identifier, then a digest.
  private static let nameLength: Int = 34

  package init(kind: UInt8, taking fields: inout Fields) throws {
    switch kind {
    case 1: self = .describe(try Self.factor(taking: &fields))
    case 2:
      let request = try ApprovalRequest(
        factor: Self.factor(taking: &fields), keyName: fields.take(Tag.keyName, length: Self.nameLength),
        keyLabel: fields.takeText(Tag.keyLabel), command: Self.command(taking: &fields),
        reason: fields.takeText(Tag.reason), reuseSeconds: fields.takeNumber(Tag.reuseSeconds))
      guard request.reuseSeconds <= ApprovalRequest.longestReuseSeconds else { throw Fields.malformed }
      self = .approve(request)
    case 3: self = try .sign(nonce: fields.take(Tag.nonce, length: 32), Self.command(taking: &fields))
    case 4:
      let request = try ApprovalRequest(
        ofEveryKeyBy: Self.factor(taking: &fields), reason: fields.takeText(Tag.reason),
        reuseSeconds: fields.takeNumber(Tag.reuseSeconds))
      guard request.reuseSeconds <= ApprovalRequest.longestReuseSeconds else { throw Fields.malformed }
      self = .approve(request)
    case 5:
      self = try .signForKey(
        nonce: fields.take(Tag.nonce, length: 32), Self.command(taking: &fields),
        keyName: fields.take(Tag.keyName, length: Self.nameLength), Self.factor(taking: &fields))
    default: throw Fields.malformed
    }
  }

  package func put(into fields: inout Fields) -> UInt8 {
    switch self {
    case .describe(let factor):
      fields.put(Tag.factor, Array(factor.rawValue.utf8))
      return 1
    case .approve(let request):
      fields.put(Tag.factor, Array(request.factor.rawValue.utf8))
      fields.put(Tag.reason, Array(request.reason.utf8))
      fields.put(Tag.reuseSeconds, number: request.reuseSeconds)
      guard let command = request.command else { return 4 }
      fields.put(Tag.keyName, request.keyName)
      fields.put(Tag.keyLabel, Array(request.keyLabel.utf8))
      Self.put(command, into: &fields)
      return 2
    case .sign(let nonce, let command):
      fields.put(Tag.nonce, nonce)
      Self.put(command, into: &fields)
      return 3
    case .signForKey(let nonce, let command, let keyName, let factor):
      fields.put(Tag.nonce, nonce)
      fields.put(Tag.keyName, keyName)
      fields.put(Tag.factor, Array(factor.rawValue.utf8))
      Self.put(command, into: &fields)
      return 5
    }
  }

  private static func factor(taking fields: inout Fields) throws -> PresenceFactor {
    guard let factor = PresenceFactor(rawValue: try fields.takeText(Tag.factor)) else { throw Fields.malformed }
    return factor
  }

  private static func command(taking fields: inout Fields) throws -> KeyCommand {
    if let peer = fields.takeIfPresent(Tag.peer) { return .agree(peer: try P256PublicKey(x963Representation: peer)) }
    return .sign(digest: try fields.take(Tag.digest, length: 32))
  }

  private static func put(_ command: KeyCommand, into fields: inout Fields) {
    switch command {
    case .sign(let digest): fields.put(Tag.digest, digest)
    case .agree(let peer): fields.put(Tag.peer, Array(peer.x963Representation))
    }
  }
}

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
