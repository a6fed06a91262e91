import EnclaveCrypto
import FoundationEssentials

/// A JSON object whose values are kept as they were written, less the white space between tokens. A parser that made
/// numbers of them would round large ones, and would hide a repeated name, which readers resolve in different ways.
package struct JSONObject: Sendable {
  package static let maximumLength: Int = 1 << 20
  package static let tooLarge: EnclaveError = EnclaveError(.inputTooLarge, "The JSON is over the limit of 1 MiB.")

  struct Member {
    /// In UTF-8, unescaped.
    let name: [UInt8]
    let quotedName: [UInt8]
    let value: [UInt8]
  }

  private var members: [Member] = []

  package init() {}

  /// Takes RFC 8259 strictly, in whichever way it was saved.
  package init(parsing input: some DataProtocol) throws {
    guard input.count <= Self.maximumLength else { throw Self.tooLarge }
    let (text, isDamaged) = SecretBytes(input).asUTF8()
    guard !isDamaged else { throw JSONScanner.notUTF8 }
    var scanner = try JSONScanner(text.withUnsafeBytes { ArraySlice($0) })
    members = try scanner.object(depth: 0)
    try scanner.finish()
  }

  package var text: [UInt8] { JSON.bytes(ofObject: members.map { ($0.quotedName, $0.value) }) }

  package func has(_ name: String) -> Bool { value(name) != nil }

  /// Nil unless there is such a member, and it is a string. The next three are alike.
  package func string(_ name: String) -> String? { value(name).flatMap(Self.string) }

  package func integer(_ name: String) -> Int64? { value(name).flatMap { Int64(String(decoding: $0, as: UTF8.self)) } }

  package func bool(_ name: String) -> Bool? { value(name).flatMap { Bool(String(decoding: $0, as: UTF8.self)) } }

  package func object(_ name: String) -> JSONObject? { value(name).flatMap { try? JSONObject(parsing: $0) } }

  /// Nil unless there is such a member, and it is an array of nothing but strings. The next two are alike.
  package func strings(_ name: String) -> [String]? { array(name, of: Self.string) }

  package func integers(_ name: String) -> [Int]? { array(name) { Int(String(decoding: $0, as: UTF8.self)) } }

  package func objects(_ name: String) -> [JSONObject]? { array(name) { try? JSONObject(parsing: $0) } }

  /// Whether there is a member of that name whose value is anything but a number. Only a number ends in a digit.
  package func hasNonNumber(_ name: String) -> Bool {
    value(name).map { !(0x30...0x39).contains($0.last ?? 0) } ?? false
  }

  /// Adds a member at the end, unless there is one of that name.
  package mutating func fillIn(_ name: String, _ value: JSON) {
    if !has(name) { append(name, value: value.bytes) }
  }

  /// The same for any one value that is written already, which is checked and kept as it is.
  package mutating func fillIn(_ name: String, json: String) throws {
    guard !has(name) else { return }
    var scanner = try JSONScanner(ArraySlice(json.utf8))
    let value = try scanner.value(depth: 1)
    try scanner.finish()
    append(name, value: value)
  }

  /// Adds an item to the array of that name, which is made if there is none.
  package mutating func append(_ item: JSON, toArray name: String) throws {
    var scanner = try JSONScanner((value(name) ?? Array("[]".utf8))[...])
    let items = try scanner.array(depth: 0) + [item.bytes]
    members.removeAll { $0.name.elementsEqual(name.utf8) }
    append(name, value: JSON.bytes(ofArray: items))
  }

  private static func string(_ value: [UInt8]) -> String? {
    var scanner = try? JSONScanner(value[...])
    return (try? scanner?.string()).map { String(decoding: $0.content, as: UTF8.self) }
  }

  private func array<Item>(_ name: String, of convert: ([UInt8]) -> Item?) -> [Item]? {
    var scanner = value(name).flatMap { try? JSONScanner($0[...]) }
    guard let values = try? scanner?.array(depth: 0) else { return nil }
    let items = values.compactMap(convert)
    return items.count == values.count ? items : nil
  }

  private mutating func append(_ name: String, value: [UInt8]) {
    members.append(Member(name: Array(name.utf8), quotedName: JSON.string(name).bytes, value: value))
  }

  private func value(_ name: String) -> [UInt8]? { members.first { $0.name.elementsEqual(name.utf8) }?.value }
}
