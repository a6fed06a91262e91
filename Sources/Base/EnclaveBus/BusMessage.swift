internal import CEnclaveBus
import EnclaveCrypto
import EnclaveSystem

/// A call, an answer or a signal that has come. Its memory is wiped when it goes.
package final class BusMessage: @unchecked Sendable {
  /// Each takes far more memory here than on the wire.
  private static let mostValues: Int = 1 << 18

  package let isCall: Bool
  package let sender: String
  package let path: String
  package let interface: String
  package let member: String
  package let signature: String
  let handle: OpaquePointer?
  private let bus: Bus
  private let values: Result<[BusValue], any Error>

  init(_ handle: OpaquePointer?, on bus: Bus) {
    func text(_ pointer: UnsafePointer<CChar>?) -> String { pointer.map { String(cString: $0) } ?? "" }
    let sd = bus.sd
    self.handle = handle
    self.bus = bus
    isCall = sd.message_is_method_call(handle, nil, nil) > 0
    sender = text(sd.message_get_sender(handle))
    path = text(sd.message_get_path(handle))
    interface = text(sd.message_get_interface(handle))
    member = text(sd.message_get_member(handle))
    signature = text(sd.message_get_signature(handle, 1))
    _ = sd.message_sensitive(handle)
    var room = Self.mostValues
    values = Result { try Self.readRest(of: handle, on: bus, room: &room) }
  }

  deinit { bus.handle.withLock { _ in _ = bus.sd.message_unref(handle) } }

  /// Its arguments, as one structure.
  package var body: BusValue {
    get throws { .structure(try values.get()) }
  }

  /// Up to the end of the message, or of the container that was entered last.
  private static func readRest(of message: OpaquePointer?, on bus: Bus, room: inout Int) throws -> [BusValue] {
    var (values, type, contents): ([BusValue], CChar, UnsafePointer<CChar>?) = ([], 0, nil)
    while try bus.check(bus.sd.message_peek_type(message, &type, &contents)) > 0 {
      room -= 1
      guard room >= 0 else { throw BusError(standard: "LimitsExceeded", "A message has over \(mostValues) values.") }
      let code = Unicode.Scalar(UInt8(truncatingIfNeeded: type))
      guard let inner = contents.map({ String(cString: $0) }) else {
        values.append(try readBasic(code, of: message, on: bus))
        continue
      }
      if code == "a", inner == "y" {
        var (start, count): (UnsafeRawPointer?, Int) = (nil, 0)
        try bus.check(bus.sd.message_read_array(message, CChar(code: "y"), &start, &count))
        let bytes = UnsafeRawBufferPointer(start: start, count: count)
        values.append(.bytes(try SecretBytes(reserving: count) { $0.copyMemory(from: bytes) }))
        continue
      }
      try bus.check(bus.sd.message_enter_container(message, type, inner))
      let members = try readRest(of: message, on: bus, room: &room)
      try bus.check(bus.sd.message_exit_container(message))
      let (first, last) = (members.first ?? .other, members.last ?? .other)
      values.append(
        code == "a"
          ? .array(of: inner, members)
          : code == "v" ? .variant(first) : code == "e" ? .entry(first, last) : .structure(members))
    }
    return values
  }

  private static func readBasic(_ code: Unicode.Scalar, of message: OpaquePointer?, on bus: Bus) throws -> BusValue {
    func read<Value: BitwiseCopyable>(_ initial: Value) throws -> Value {
      var value = initial
      try bus.check(
        withUnsafeMutableBytes(of: &value) { bus.sd.message_read_basic(message, CChar(code: code), $0.baseAddress) })
      return value
    }
    func text() throws -> String { try read(UnsafePointer<CChar>?.none).map { String(cString: $0) } ?? "" }
    switch code {
    case "s": return .string(try text())
    case "o": return .path(try text())
    case "b": return .bool(try read(Int32.zero) != 0)
    case "u": return .uint32(try read(0))
    case "t": return .uint64(try read(0))
    case "h": return .descriptor(try read(-1))
    default:
      _ = try read(UInt64.zero)
      return .other
    }
  }
}
