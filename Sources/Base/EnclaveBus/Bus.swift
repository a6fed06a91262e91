// EnclaveBus: D-Bus, through sd-bus.

internal import CEnclaveBus
import EnclaveCrypto
import EnclaveSystem
import Glibc

/// One connection. Any thread may answer a call or emit a signal, but only one may receive and make calls.
package final class Bus: @unchecked Sendable {
  package enum Kind: String, Sendable { case session, system }

  package static let propertiesInterface: String = "org.freedesktop.DBus.Properties"
  package static let daemon: BusObject = BusObject(
    "org.freedesktop.DBus", "/org/freedesktop/DBus", interface: "org.freedesktop.DBus")

  let sd: EnclaveSDBus
  /// sd-bus has no lock of its own, and its messages share the connection's counts.
  let handle: Monitor<OpaquePointer?>
  private let kind: Kind

  package init(_ kind: Kind) throws {
    guard let sd = enclave_sd_bus()?.pointee else {
      throw EnclaveError(.unavailable, "libsystemd is not installed.", hint: "On Debian: sudo apt install libsystemd0.")
    }
    var opened: OpaquePointer?
    let result = kind == .session ? sd.open_user(&opened) : sd.open_system(&opened)
    self.sd = sd
    self.kind = kind
    handle = Monitor(opened)
    try check(result)
  }

  deinit { handle.withLock { _ = sd.flush_close_unref($0) } }

  /// Waits for the answer. A refusal is a `BusError`.
  @discardableResult
  package func call(_ object: BusObject, _ member: String, _ arguments: BusValue...) throws -> BusMessage {
    var (reply, error): (OpaquePointer?, EnclaveBusError) = (nil, EnclaveBusError())
    defer { sd.error_free(&error) }
    try withMessage(arguments) {
      sd.message_new_method_call($0, &$1, object.owner, object.path, object.interface, member)
    } send: {
      let result = sd.call($0, $1, 0, &error, &reply)
      guard let name = error.name else { return result }
      throw BusError(String(cString: name), error.message.map { String(cString: $0) } ?? "")
    }
    return BusMessage(reply, on: self)
  }

  package func properties(of object: BusObject) throws -> [String: BusValue] {
    let holder = BusObject(object.owner, object.path, interface: Self.propertiesInterface)
    return try call(holder, "GetAll", .string(object.interface)).body[0].dictionary()
  }

  /// Has the signals that `rule` describes come to `receive`.
  package func listen(to rule: String) throws { try call(Self.daemon, "AddMatch", .string("type='signal'," + rule)) }

  /// The next call or signal. Nil if none has come by the deadline.
  package func receive(until deadline: Deadline) throws -> BusMessage? {
    while true {
      var message: OpaquePointer?
      let (result, descriptor) = handle.withLock { (sd.process($0, &message), sd.get_fd($0)) }
      if message != nil { return BusMessage(message, on: self) }
      try check(result)
      guard result > 0 || FileDescriptor(rawValue: descriptor, name: "the bus").waitToRead(until: deadline) else {
        return nil
      }
    }
  }

  package func emit(_ member: String, from path: String, interface: String, _ arguments: BusValue...) throws {
    try post(arguments) { sd.message_new_signal($0, &$1, path, interface, member) }
  }

  package func answer(_ call: BusMessage, with values: [BusValue]) throws {
    try post(values) { sd.message_new_method_return(call.handle, &$1) }
  }

  package func refuse(_ call: BusMessage, with error: BusError) throws {
    try error.name.withCString { name in
      try error.message.withCString { message in
        var error = EnclaveBusError(name: name, message: message, needs_free: 0)
        try post([]) { sd.message_new_method_error(call.handle, &$1, &error) }
      }
    }
  }

  @discardableResult
  func check(_ result: Int32) throws -> Int32 {
    guard result < 0 else { return result }
    throw EnclaveError(
      .unavailable, EnclaveError.system(-result, "use the \(kind.rawValue) bus").message,
      hint: kind == .session
        ? "Check DBUS_SESSION_BUS_ADDRESS. On Debian, dbus-user-session gives each login a bus." : nil)
  }

  private func post(_ values: [BusValue], _ make: (OpaquePointer?, inout OpaquePointer?) -> Int32) throws {
    try withMessage(values, make: make) { bus, message in
      try check(sd.send(bus, message, nil))
      return sd.flush(bus)
    }
  }

  private func withMessage(
    _ values: [BusValue], make: (OpaquePointer?, inout OpaquePointer?) -> Int32,
    send: (OpaquePointer?, OpaquePointer?) throws -> Int32
  ) throws {
    try handle.withLock { bus in
      var message: OpaquePointer?
      defer { _ = sd.message_unref(message) }
      try check(make(bus, &message))
      try check(sd.message_sensitive(message))
      for value in values { try append(value, to: message) }
      try check(send(bus, message))
    }
  }

  private func append(_ value: BusValue, to message: OpaquePointer?) throws {
    func container(_ type: Unicode.Scalar, _ signature: String, _ members: [BusValue]) throws {
      try check(sd.message_open_container(message, CChar(code: type), signature))
      for member in members { try append(member, to: message) }
      try check(sd.message_close_container(message))
    }
    func basic(_ type: Unicode.Scalar, _ number: some FixedWidthInteger) throws {
      try check(withUnsafePointer(to: number) { sd.message_append_basic(message, CChar(code: type), $0) })
    }
    switch value {
    case .string(let text): try check(sd.message_append_basic(message, CChar(code: "s"), text))
    case .path(let text): try check(sd.message_append_basic(message, CChar(code: "o"), text))
    case .bool(let flag): try basic("b", Int32(flag ? 1 : 0))
    case .uint32(let number): try basic("u", number)
    case .uint64(let number): try basic("t", number)
    case .bytes(let bytes):
      try check(bytes.withUnsafeBytes { sd.message_append_array(message, CChar(code: "y"), $0.baseAddress, $0.count) })
    case .array(let element, let elements): try container("a", element, elements)
    case .structure(let members): try container("r", members.map(\.signature).joined(), members)
    case .entry(let key, let value): try container("e", key.signature + value.signature, [key, value])
    case .variant(let inner): try container("v", inner.signature, [inner])
    case .descriptor, .other: throw BusError.wrongType
    }
  }
}

/// One interface of another program's object.
package struct BusObject: Sendable {
  package let owner: String
  package let path: String
  package let interface: String

  package init(_ owner: String, _ path: String, interface: String) {
    self.owner = owner
    self.path = path
    self.interface = interface
  }
}

extension CChar {
  init(code: Unicode.Scalar) { self.init(truncatingIfNeeded: code.value) }
}
