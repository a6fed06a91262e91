import EnclaveCoding
import EnclaveTPMStructures
import TPMEnclave

/// Which items are meant. Whatever is nil or absent matches all.
package struct ItemQuery: Sendable {
  private enum Tag {
    static let kind: UInt8 = 1
    static let attributes: UInt8 = 2
    static let group: UInt8 = 3
    static let collection: UInt8 = 4
    static let label: UInt8 = 5
    static let references: UInt8 = 6
    static let accessibility: UInt8 = 7
    static let limit: UInt8 = 8
    static let sparesPlainItems: UInt8 = 9
  }

  package var kind: ItemDetails.Kind?
  package var attributes: [String: AttributeValue] = [:]
  package var group: String?
  package var collection: String?
  package var label: String?
  package var references: [[UInt8]]?
  /// As `Item.accessibility` has it.
  package var accessibility: AccessControl.Accessibility?
  package var limit: Int?
  /// Whether to pass over items that were stored by name alone.
  package var sparesPlainItems: Bool = false
  /// An agent's confinement. No client can set it.
  package var access: SocketAccess = .unconfined

  package init(_ kind: ItemDetails.Kind?, attributes: [String: AttributeValue] = [:]) {
    self.kind = kind
    self.attributes = attributes
  }

  package init(reference: [UInt8]) { references = [reference] }

  /// Finds any item that `item` would be a duplicate of.
  init(identityOf item: StoredItem) {
    let details = item.detailsInEffect
    self.init(details.kind, attributes: details.identifyingAttributes)
    group = item.name.group
    collection = details.collection
  }

  /// `key` is nil for an item whose key is damaged.
  func matches(_ item: StoredItem, under key: EnclaveKey?) -> Bool {
    func isSame(_ wanted: String?, _ found: String) -> Bool { wanted?.utf8.elementsEqual(found.utf8) ?? true }
    guard access.serves(group: item.name.group), isSame(group, item.name.group) else { return false }
    // Nothing says that it does not match.
    guard !item.hasDamagedDetails else { return true }
    let details = item.detailsInEffect
    return (kind ?? details.kind) == details.kind && isSame(collection, details.collection) && isSame(label, item.label)
      && (references?.contains(details.reference) ?? true) && !(sparesPlainItems && item.details == nil)
      && attributes.allSatisfy { details.attributes[$0.key]?.comparable == $0.value.comparable }
      && (accessibility == nil || key == nil || accessibility == key.map(item.accessibility))
  }

  package func encoded() throws -> [UInt8] {
    var fields = Fields()
    fields.put(Tag.kind, kind.map { [$0.rawValue] })
    fields.put(Tag.attributes, ItemDetails.encode(attributes))
    fields.put(Tag.group, group.map { Array($0.utf8) })
    fields.put(Tag.collection, collection.map { Array($0.utf8) })
    fields.put(Tag.label, label.map { Array($0.utf8) })
    fields.put(Tag.references, references?.flatMap(SSHWire.string))
    fields.put(Tag.accessibility, accessibility?.encoded)
    fields.put(Tag.limit, limit.map { Fields.bytes(of: UInt32(clamping: $0)) })
    fields.put(Tag.sparesPlainItems, sparesPlainItems ? [] : nil)
    return try fields.encoded()
  }

  package init(decoding bytes: [UInt8]) throws {
    var fields = try Fields(decoding: bytes[...])
    kind = try fields.has(Tag.kind) ? fields.takeCase(Tag.kind) : nil
    attributes = try ItemDetails.decodeAttributes(fields.take(Tag.attributes))
    group = try fields.takeTextIfPresent(Tag.group)
    collection = try fields.takeTextIfPresent(Tag.collection)
    label = try fields.takeTextIfPresent(Tag.label)
    references = try fields.takeIfPresent(Tag.references).map { list in
      var (reader, references): (SSHReader, [[UInt8]]) = (SSHReader(list[...]), [])
      while let reference = reader.string() { references.append(Array(reference)) }
      guard references.flatMap(SSHWire.string) == list else { throw Fields.malformed }
      return references
    }
    accessibility = try fields.takeIfPresent(Tag.accessibility).map(AccessControl.Accessibility.init(decoding:))
    limit = try fields.has(Tag.limit) ? Int(fields.takeNumber(Tag.limit)) : nil
    sparesPlainItems = fields.takeIfPresent(Tag.sparesPlainItems) != nil
    try fields.finish()
  }
}

/// What an update does to each item that it finds. Whatever is nil or absent stays as it is.
package struct ItemChange: Sendable {
  private enum Tag {
    static let attributes: UInt8 = 1
    static let replacesAttributes: UInt8 = 2
    static let group: UInt8 = 3
    static let label: UInt8 = 4
    static let contentType: UInt8 = 5
    static let flags: UInt8 = 6
    static let accessibility: UInt8 = 7
  }

  package var value: SecretBytes?
  package var attributes: [String: AttributeValue] = [:]
  /// Whether the attributes that are not given go.
  package var replacesAttributes: Bool = false
  package var group: String?
  package var label: String?
  package var contentType: String?
  package var flags: AccessControl.Flags?
  /// It becomes the item's device class.
  package var accessibility: AccessControl.Accessibility?

  /// Rules that hold whether the home has a passcode or not. No client of an agent can set them.
  var statedRules: AccessControl?

  package init(value: SecretBytes? = nil) { self.value = value }

  /// All but the value.
  package func encoded() throws -> [UInt8] {
    var fields = Fields()
    fields.put(Tag.attributes, ItemDetails.encode(attributes))
    fields.put(Tag.replacesAttributes, replacesAttributes ? [] : nil)
    fields.put(Tag.group, group.map { Array($0.utf8) })
    fields.put(Tag.label, label.map { Array($0.utf8) })
    fields.put(Tag.contentType, contentType.map { Array($0.utf8) })
    fields.put(Tag.flags, flags.map { Fields.bytes(of: $0.rawValue) })
    fields.put(Tag.accessibility, accessibility?.encoded)
    return try fields.encoded()
  }

  package init(decoding bytes: [UInt8], value: SecretBytes?) throws {
    var fields = try Fields(decoding: bytes[...])
    self.value = value
    attributes = try ItemDetails.decodeAttributes(fields.take(Tag.attributes))
    replacesAttributes = fields.takeIfPresent(Tag.replacesAttributes) != nil
    group = try fields.takeTextIfPresent(Tag.group)
    label = try fields.takeTextIfPresent(Tag.label)
    contentType = try fields.takeTextIfPresent(Tag.contentType)
    flags = try fields.has(Tag.flags) ? AccessControl.Flags(rawValue: fields.takeNumber(Tag.flags)) : nil
    accessibility = try fields.takeIfPresent(Tag.accessibility).map(AccessControl.Accessibility.init(decoding:))
    try fields.finish()
  }
}

/// An item that is to be added.
package struct ItemDraft: Sendable {
  package enum Content: Sendable {
    case value(SecretBytes)
    /// A key that is made in the TPM, with the draft's access control.
    case newKey
    /// One that was made earlier, and keeps its own.
    case key(EnclaveKey)
  }

  package var content: Content
  package var details: ItemDetails
  /// With a device class in the details, this has that class, which may be put off.
  package var accessControl: AccessControl
  /// Nil for no group, or through a confined socket for the first of its groups.
  package var group: String?
  package var label: String = ""

  package init(_ content: Content, _ details: ItemDetails, accessControl: AccessControl) {
    self.content = content
    self.details = details
    self.accessControl = accessControl
  }
}

extension AccessControl.Accessibility {
  fileprivate var encoded: [UInt8] { [availability.rawValue, isThisDeviceOnly ? 1 : 0] }

  fileprivate init(decoding bytes: [UInt8]) throws {
    guard bytes.count == 2 else { throw Fields.malformed }
    self = try AccessControl(decoding: [0, bytes[0], 0, bytes[1]]).accessibility
  }
}
