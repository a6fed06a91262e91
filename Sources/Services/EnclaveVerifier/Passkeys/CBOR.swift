internal import CEnclaveCBOR

/// One item of CBOR, as authenticators write it.
enum CBOR: Hashable {
  case integer(Int)
  case bytes([UInt8])
  case text(String)
  case array([CBOR])
  case map([CBOR: CBOR])
  /// A Boolean, a null, a float or a huge number, none of which any step reads.
  case other

  private static let deepest: Int = 16
  private static let malformed: EnclaveError = .malformedPasskey(
    "its CBOR is cut short, repeats a key, or is not CTAP's")

  /// An item that fills `bytes`.
  init(_ bytes: [UInt8]) throws {
    var rest = bytes[...]
    try self.init(taking: &rest)
    guard rest.isEmpty else { throw Self.malformed }
  }

  init(taking rest: inout ArraySlice<UInt8>, depth: Int = 0) throws {
    var head = EnclaveCBORHead()
    guard rest.withUnsafeBytes({ enclave_cbor_next($0.baseAddress, $0.count, &head) }) else {
      throw EnclaveError(
        .unavailable, "Passkeys need libcbor, which is not installed.",
        hint: "On Debian it comes with libfido2: sudo apt install libfido2-1.")
    }
    let (read, number) = (rest.prefix(head.read), Int(clamping: head.number))
    rest = rest.dropFirst(head.read)
    guard depth < Self.deepest else { throw Self.malformed }
    switch head.kind {
    case .malformed: throw Self.malformed
    case .simple: self = .other
    case .unsigned: self = Int(exactly: head.number).map(CBOR.integer) ?? .other
    case .negative: self = Int(exactly: head.number).map { .integer(-1 - $0) } ?? .other
    case .bytes where number < read.count: self = .bytes(Array(read.suffix(number)))
    case .text where number < read.count:
      guard let text = String(validating: read.suffix(number), as: UTF8.self) else { throw Self.malformed }
      self = .text(text)
    case .array where number <= rest.count:
      self = .array(try (0..<number).map { _ in try CBOR(taking: &rest, depth: depth + 1) })
    case .map where number <= rest.count:
      var pairs: [CBOR: CBOR] = [:]
      for _ in 0..<number {
        let (key, value) = (try CBOR(taking: &rest, depth: depth + 1), try CBOR(taking: &rest, depth: depth + 1))
        guard pairs.updateValue(value, forKey: key) == nil else { throw Self.malformed }
      }
      self = .map(pairs)
    default: throw Self.malformed
    }
  }

  subscript(name: String) -> CBOR? { pairs?[.text(name)] }
  subscript(label: Int) -> CBOR? { pairs?[.integer(label)] }

  var integer: Int? { if case .integer(let value) = self { value } else { nil } }
  var bytes: [UInt8]? { if case .bytes(let value) = self { value } else { nil } }
  var text: String? { if case .text(let value) = self { value } else { nil } }
  var items: [CBOR]? { if case .array(let value) = self { value } else { nil } }
  var pairs: [CBOR: CBOR]? { if case .map(let value) = self { value } else { nil } }
}
