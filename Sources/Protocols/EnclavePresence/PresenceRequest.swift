import EnclaveCoding
import EnclaveCrypto
import EnclaveTPMStructures

/// What a client says to the presence service.
package enum PresenceRequest: Hashable, Sendable {
  /// Asks what a key would pin for this factor. Nobody is prompted.
  case describe(PresenceFactor)
  /// Asks the service to authenticate the user. It answers with any notices, then `approved` or `denied`.
  case approve(ApprovalRequest)
  /// Asks for the signature that the TPM wants, under this connection's approval.
  case sign(nonce: [UInt8], KeyCommand)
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
  /// The first use, and without a reuse time the only one.
  package let command: KeyCommand
  package let reason: String
  package let reuseSeconds: UInt32

  package init(
    factor: PresenceFactor, keyName: [UInt8], keyLabel: String, command: KeyCommand, reason: String,
    reuseSeconds: UInt32
  ) {
    self.factor = factor
    self.keyName = keyName
    self.keyLabel = keyLabel.cut(toBytes: Self.maximumTextLength)
    self.command = command
    self.reason = reason.cut(toBytes: Self.maximumTextLength)
    self.reuseSeconds = reuseSeconds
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
      fields.put(Tag.keyName, request.keyName)
      fields.put(Tag.keyLabel, Array(request.keyLabel.utf8))
      fields.put(Tag.reason, Array(request.reason.utf8))
      fields.put(Tag.reuseSeconds, number: request.reuseSeconds)
      Self.put(request.command, into: &fields)
      return 2
    case .sign(let nonce, let command):
      fields.put(Tag.nonce, nonce)
      Self.put(command, into: &fields)
      return 3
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
