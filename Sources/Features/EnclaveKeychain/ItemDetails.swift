import EnclaveCoding
import EnclaveTPMStructures
import TPMEnclave

/// What the second format says of an item beyond its name. An item without details is a generic password.
package struct ItemDetails: Equatable, Sendable {
  /// The raw values are stored.
  package enum Kind: UInt8, Sendable {
    case genericPassword = 1
    case internetPassword, key
    /// An item of the Secret Service.
    case keyring
  }

  private enum Tag {
    static let kind: UInt8 = 1
    static let reference: UInt8 = 2
    static let attributes: UInt8 = 3
    static let collection: UInt8 = 4
    static let contentType: UInt8 = 5
    static let deviceClass: UInt8 = 6
    static let isTPMKey: UInt8 = 7
  }

  /// Of all its attributes and its content type together.
  package static let maximumLength: Int = 48 << 10

  package let kind: Kind
  /// Apple's kinds use Apple's short names, such as `svce`.
  package var attributes: [String: AttributeValue]
  package var collection: String = ""
  package var contentType: String = ""
  /// Finds the item for as long as it exists, whatever is changed in it.
  package internal(set) var reference: [UInt8] = []
  /// The class that an app asked for, which the item has only while the home has a passcode, as on a phone.
  package var deviceClass: KeyRules.Availability?
  /// Whether the item is a key in the TPM, and so has no value.
  package internal(set) var isTPMKey: Bool = false

  /// A part of the primary key that is left out is empty, or zero.
  package init(_ kind: Kind, attributes: [String: AttributeValue]) {
    self.kind = kind
    self.attributes = attributes.merging(kind.primaryKey) { given, _ in given }
  }

  /// Those of an item that has none stored.
  init(impliedBy name: Keychain.Name, created: Int64) {
    self.init(.genericPassword, attributes: ["svce": .text(name.service), "acct": .text(name.account)])
    reference = [0] + Fields.bytes(of: created) + name.parts.joined(separator: [0])
  }

  /// References sort by age, which is the order of a query's results.
  static func newReference(created: Int64) throws -> [UInt8] {
    try [1] + Fields.bytes(of: created) + randomBytes(count: 8)
  }

  /// The name in an implied reference.
  static func name(in reference: [UInt8]) -> Keychain.Name? {
    let parts = reference.dropFirst(9).split(separator: 0, omittingEmptySubsequences: false)
      .compactMap { String(validating: $0, as: UTF8.self) }
    guard reference.first == 0, parts.count == 3 else { return nil }
    return Keychain.Name(service: parts[0], account: parts[1], group: parts[2])
  }

  // MARK: Identity

  /// What tells it from others of its kind and group, and what its ciphertext is bound to.
  var identifyingAttributes: [String: AttributeValue] {
    kind == .keyring ? attributes : attributes.filter { kind.primaryKey[$0.key] != nil }
  }

  var identity: [UInt8] {
    [kind.rawValue] + SSHWire.string(collection.utf8) + Self.encode(identifyingAttributes, as: \.comparable)
  }

  /// The name that it gets if that is free, so that whatever knows only names can reach it.
  func preferredName(group: String, label: String) -> Keychain.Name {
    func first(of names: String...) -> String? { names.lazy.compactMap { attributes[$0]?.asNamePart }.first }
    let (service, account): (String?, String?) =
      switch kind {
      case .genericPassword: (first(of: "svce"), first(of: "acct"))
      case .internetPassword: (first(of: "srvr"), first(of: "acct"))
      case .key: ("key:" + (first(of: "atag") ?? ""), first(of: "klbl"))
      case .keyring:
        (first(of: "service", "server", "application", "xdg:schema") ?? label, first(of: "username", "account", "user"))
      }
    // The command takes no empty name. The rest of the room is for a number, should the name be taken.
    func fitted(_ part: String?) -> String {
      guard let part, !part.isEmpty else { return "-" }
      return part.cut(toBytes: Keychain.Name.maximumLength - 24)
    }
    return Keychain.Name(service: fitted(service), account: fitted(account), group: group)
  }

  // MARK: Encoding

  func validate() throws {
    guard Self.encode(attributes).count + contentType.utf8.count <= Self.maximumLength else {
      throw EnclaveError(.inputTooLarge, "An item's attributes are over the limit of 48 KiB.")
    }
  }

  func validate(under rules: AccessControl) throws {
    guard rules.flags == .privateKeyUsage || kind == .keyring || attributes["sync"] == .integer(0) else {
      throw EnclaveError(.invalidArgument, "An item that needs a person cannot be synchronizable.")
    }
    try validate()
  }

  package func encoded() throws -> [UInt8] {
    try validate()
    var fields = Fields()
    fields.put(Tag.kind, [kind.rawValue])
    fields.put(Tag.reference, reference)
    fields.put(Tag.attributes, Self.encode(attributes))
    fields.put(Tag.collection, Array(collection.utf8))
    fields.put(Tag.contentType, Array(contentType.utf8))
    fields.put(Tag.deviceClass, deviceClass.map { [$0.rawValue] })
    fields.put(Tag.isTPMKey, isTPMKey ? [] : nil)
    return try fields.encoded()
  }

  package init(decoding bytes: [UInt8]) throws {
    var fields = try Fields(decoding: bytes[...])
    try self.init(fields.takeCase(Tag.kind), attributes: Self.decodeAttributes(fields.take(Tag.attributes)))
    reference = try fields.take(Tag.reference)
    collection = try fields.takeText(Tag.collection)
    contentType = try fields.takeText(Tag.contentType)
    deviceClass = try fields.has(Tag.deviceClass) ? fields.takeCase(Tag.deviceClass) : nil
    isTPMKey = fields.takeIfPresent(Tag.isTPMKey) != nil
    try fields.finish()
  }

  /// In order of name: each name and value after a 4-byte length.
  static func encode(_ attributes: [String: AttributeValue], as form: (AttributeValue) -> [UInt8] = \.encoded)
    -> [UInt8]
  {
    attributes.map { (name: Array($0.key.utf8), value: form($0.value)) }
      .sorted { $0.name.lexicographicallyPrecedes($1.name) }
      .flatMap { SSHWire.string($0.name) + SSHWire.string($0.value) }
  }

  static func decodeAttributes(_ bytes: [UInt8]) throws -> [String: AttributeValue] {
    var (reader, attributes): (SSHReader, [String: AttributeValue]) = (SSHReader(bytes[...]), [:])
    while !reader.rest.isEmpty {
      guard let name = reader.string().flatMap({ String(validating: $0, as: UTF8.self) }),
        let value = reader.string().flatMap(AttributeValue.init(decoding:))
      else { throw Fields.malformed }
      attributes[name] = value
    }
    return attributes
  }
}

extension ItemDetails.Kind {
  /// Apple's primary keys, less the group, with what stands for each part that is absent.
  fileprivate var primaryKey: [String: AttributeValue] {
    let (empty, zero): (AttributeValue, AttributeValue) = (.text(""), .integer(0))
    return switch self {
    case .genericPassword: ["svce": empty, "acct": empty, "sync": zero]
    case .internetPassword:
      [
        "acct": empty, "sdmn": empty, "srvr": empty, "ptcl": zero, "atyp": zero, "port": zero, "path": empty,
        "sync": zero,
      ]
    case .key: ["kcls": zero, "klbl": .bytes([]), "atag": .bytes([]), "type": zero, "bsiz": zero, "sync": zero]
    case .keyring: [:]
    }
  }

  package var name: String {
    switch self {
    case .genericPassword: "generic-password"
    case .internetPassword: "internet-password"
    case .key: "key"
    case .keyring: "keyring"
    }
  }
}

/// An attribute goes back as it came, but text matches the same bytes.
package enum AttributeValue: Equatable, Sendable {
  case text(String)
  case bytes([UInt8])
  case integer(Int64)
  /// Milliseconds since 1970.
  case date(Int64)

  fileprivate var encoded: [UInt8] {
    switch self {
    case .text(let text): [1] + text.utf8
    case .bytes(let bytes): [2] + bytes
    case .integer(let number): [3] + Fields.bytes(of: number)
    case .date(let time): [4] + Fields.bytes(of: time)
    }
  }

  fileprivate init?(decoding bytes: ArraySlice<UInt8>) {
    let body = bytes.dropFirst()
    switch bytes.first {
    case 1:
      guard let text = String(validating: body, as: UTF8.self) else { return nil }
      self = .text(text)
    case 2: self = .bytes(Array(body))
    case 3 where body.count == 8: self = .integer(Fields.signed(body))
    case 4 where body.count == 8: self = .date(Fields.signed(body))
    default: return nil
    }
  }

  /// The same for any two values that match.
  var comparable: [UInt8] { if case .text(let text) = self { [2] + text.utf8 } else { encoded } }

  /// Nil unless a name could hold just these bytes.
  package var exactText: String? {
    let bytes = comparable
    return bytes.first == 2 && !bytes.contains(0) ? String(validating: bytes.dropFirst(), as: UTF8.self) : nil
  }

  fileprivate var asNamePart: String { exactText ?? Array(encoded.dropFirst().prefix(64)).hex }

  package var json: JSON {
    switch self {
    case .text(let text): .string(text)
    case .bytes(let bytes): ["hex": .string(bytes.hex)]
    case .integer(let number), .date(let number): .integer(Int(clamping: number))
    }
  }
}

extension Fields {
  mutating func takeCase<Case: RawRepresentable<UInt8>>(_ tag: UInt8) throws -> Case {
    guard let value = try take(tag, length: 1).first.flatMap(Case.init) else { throw Fields.malformed }
    return value
  }

  mutating func takeTextIfPresent(_ tag: UInt8) throws -> String? { has(tag) ? try takeText(tag) : nil }
}
