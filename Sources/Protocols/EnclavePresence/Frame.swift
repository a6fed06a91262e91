import EnclaveCoding
import EnclaveCrypto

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
