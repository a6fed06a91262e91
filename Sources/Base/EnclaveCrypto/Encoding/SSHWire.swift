import FoundationEssentials

/// SSH's data types (RFC 4251, 5), and ECDSA in them (RFC 5656, 3.1).
package enum SSHWire {
  package static func integer(_ value: Int) -> [UInt8] {
    [24, 16, 8, 0].map { UInt8(truncatingIfNeeded: value >> $0) }
  }

  package static func string(_ bytes: some Collection<UInt8>) -> [UInt8] { integer(bytes.count) + Array(bytes) }

  package static func blob(of signature: P256Signature) -> [UInt8] {
    let raw = Array(signature.rawRepresentation)
    return string("ecdsa-sha2-nistp256".utf8) + string(mpint(raw.prefix(32)) + mpint(raw.suffix(32)))
  }

  /// The shortest form in two's complement.
  private static func mpint(_ magnitude: ArraySlice<UInt8>) -> [UInt8] {
    let digits = Array(magnitude.drop { $0 == 0 })
    return string((digits.first ?? 0) >= 0x80 ? [0] + digits : digits)
  }
}

/// Takes fields off the front of a message. Each is nil if the message is too short for it.
package struct SSHReader {
  package private(set) var rest: ArraySlice<UInt8>

  package init(_ bytes: ArraySlice<UInt8>) { rest = bytes }

  package mutating func bytes(_ count: Int) -> ArraySlice<UInt8>? {
    guard count <= rest.count else { return nil }
    defer { rest = rest.dropFirst(count) }
    return rest.prefix(count)
  }

  package mutating func byte() -> UInt8? { rest.popFirst() }

  package mutating func integer() -> Int? {
    bytes(4).map { Int(clamping: $0.reduce(UInt32(0)) { $0 << 8 | UInt32($1) }) }
  }

  package mutating func string() -> ArraySlice<UInt8>? { integer().flatMap { bytes($0) } }
}
