// EnclaveAgentProtocol: the messages between the agent and its clients. docs/reference/agent-protocol.md describes them.
import EnclaveCoding
import EnclaveCrypto
import EnclaveSystem

/// One frame.
package struct AgentMessage: Sendable {
  package enum Kind: UInt8, Sendable {
    case keys = 1
    case certificates, sign, agree, listSecrets, getSecret, setSecret, deleteSecret, hash
    case findItems, addItem, updateItems, deleteItems, createKey, authenticate, describeOwner
    case done = 128
    case item, waiting, failure
  }

  package enum Field: UInt8, Sendable {
    case keyName = 1
    case point, keyFile, usage, keyFlags, digest, peer, result, reason, noPrompt, reuseSeconds
    case certificate, subject, issuer, serialNumber
    case hashSlot, hashAlgorithm, piece, isLastPiece
    case service, account, group, label, value, rules, writeKind, isThisDeviceOnly
    case created = 29
    case modified, isLost, keyNumber, reference, details, query, change, byFingerAlone, hasPasscode, count
    case errorCode = 40
    case errorMessage, errorHint, errorCause, errorConsequence, tpmCode, errorKeyName, triesLeft, waitSeconds, pcrs
  }

  private enum Value {
    case plain([UInt8])
    case secret(SecretBytes)

    /// A field that this release does not know may be a secret.
    init(_ bytes: UnsafeRawBufferPointer, of tag: UInt8) {
      let isPlain = Field(rawValue: tag).map { ![.result, .piece, .value].contains($0) } ?? false
      self = isPlain ? .plain(Array(bytes)) : .secret(SecretBytes(bytes))
    }

    var secret: SecretBytes {
      switch self {
      case .plain(let bytes): SecretBytes(bytes)
      case .secret(let secret): secret
      }
    }

    var bytes: [UInt8] {
      switch self {
      case .plain(let bytes): bytes
      case .secret(let secret): secret.withUnsafeBytes(Array.init)
      }
    }
  }

  /// Room for the largest value of a secret, and for all that describes it.
  package static let maximumLength: Int = (1 << 20) + (256 << 10)
  package static let longestReuseSeconds: UInt32 = 300
  private static let version: UInt8 = 1
  private static let fieldHeaderLength: Int = 5

  package static let malformed: EnclaveError = EnclaveError(
    .malformedInput, "The message is not one of the agent's protocol, or has a field that this release does not know.",
    hint: "Check that the socket is the agent's own, and after an upgrade restart the agent.")

  package let kind: Kind
  private var values: [UInt8: Value] = [:]

  package init(_ kind: Kind) { self.kind = kind }

  // MARK: Frames

  /// Reads a frame, less its length.
  package init(decoding body: SecretBytes) throws {
    (kind, values) = try body.withUnsafeBytes { bytes in
      var rest = bytes[...]
      guard let version = rest.popFirst(), version > 0 else { throw Self.malformed }
      guard version <= Self.version else {
        throw EnclaveError(
          .newerFormat,
          "The message has version \(version) of the agent's protocol, and this release has \(Self.version).",
          hint: "Upgrade, and restart the agent.")
      }
      guard let kind = rest.popFirst().flatMap(Kind.init) else { throw Self.malformed }
      var (values, lastTag): ([UInt8: Value], Int) = ([:], -1)
      while let tag = rest.first {
        let length = Int(Fields.number(ArraySlice(rest.dropFirst().prefix(4))))
        guard Int(tag) > lastTag, Self.fieldHeaderLength + length <= rest.count else { throw Self.malformed }
        rest = rest.dropFirst(Self.fieldHeaderLength)
        values[tag] = Value(UnsafeRawBufferPointer(rebasing: rest.prefix(length)), of: tag)
        (rest, lastTag) = (rest.dropFirst(length), Int(tag))
      }
      return (kind, values)
    }
  }

  /// With its length.
  package var frame: SecretBytes {
    let fields = values.mapValues(\.secret).sorted { $0.key < $1.key }.flatMap { tag, value in
      [SecretBytes([tag] + Fields.bytes(of: UInt32(clamping: value.count))), value]
    }
    let length = fields.reduce(2) { $0 + $1.count }
    let heading = Fields.bytes(of: UInt32(clamping: length)) + [Self.version, kind.rawValue]
    return SecretBytes(joining: [SecretBytes(heading)] + fields)
  }

  /// The next frame, less its length. Nil if the peer hangs up first, or at the deadline.
  package static func receiveBody(from socket: UnixSocket, until deadline: Deadline?) throws -> SecretBytes? {
    guard let heading = socket.receive(exactly: 4, until: deadline) else { return nil }
    let length = Int(heading.withUnsafeBytes { Fields.number(ArraySlice($0)) })
    guard length <= maximumLength else {
      throw EnclaveError(.inputTooLarge, "A message was announced that is over the limit of \(maximumLength) bytes.")
    }
    return socket.receive(exactly: length, until: deadline)
  }

  // MARK: Writing fields. Nil leaves one out.

  package mutating func put(_ field: Field, secret: SecretBytes?) { values[field.rawValue] = secret.map(Value.secret) }
  package mutating func put(_ field: Field, _ bytes: [UInt8]?) { values[field.rawValue] = bytes.map(Value.plain) }
  package mutating func put(_ field: Field, text: String?) { put(field, text.map { Array($0.utf8) }) }
  package mutating func put(_ field: Field, flag: Bool?) { put(field, number: flag.map { UInt8($0 ? 1 : 0) }) }

  package mutating func put(_ field: Field, number: (some FixedWidthInteger)?) {
    put(field, number.map { Fields.bytes(of: $0) })
  }

  // MARK: Reading fields. Each is taken out, so that `finish` can tell what nobody understood.

  package mutating func secret(_ field: Field) -> SecretBytes? { values.removeValue(forKey: field.rawValue)?.secret }
  package mutating func bytes(_ field: Field) -> [UInt8]? { values.removeValue(forKey: field.rawValue)?.bytes }

  package mutating func text(_ field: Field) throws -> String? {
    try bytes(field).map { try String(validating: $0, as: UTF8.self).required() }
  }

  package mutating func number<Number: FixedWidthInteger>(_ field: Field, as type: Number.Type) throws -> Number? {
    guard let bytes = bytes(field) else { return nil }
    guard bytes.count == MemoryLayout<Number>.size else { throw Self.malformed }
    return Number(truncatingIfNeeded: Fields.signed(bytes[...]))
  }

  package mutating func flag(_ field: Field) throws -> Bool? {
    guard let byte = try number(field, as: UInt8.self) else { return nil }
    guard byte <= 1 else { throw Self.malformed }
    return byte == 1
  }

  /// Refuses fields that nobody took.
  package func finish() throws { if !values.isEmpty { throw Self.malformed } }
}

extension Optional {
  /// The value of a field that a message cannot do without.
  package func required() throws -> Wrapped {
    guard let self else { throw AgentMessage.malformed }
    return self
  }
}
