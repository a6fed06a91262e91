import EnclaveAge
import EnclaveCoding
import EnclaveTPMStructures

/// One item in an export.
struct ExportedItem {
  private enum Tag {
    static let service: UInt8 = 1
    static let account: UInt8 = 2
    static let group: UInt8 = 3
    static let label: UInt8 = 4
    static let created: UInt8 = 5
    static let modified: UInt8 = 6
    static let flags: UInt8 = 7
    static let accessibility: UInt8 = 8
    static let pcrs: UInt8 = 9
    static let details: UInt8 = 10
    static let boot: UInt8 = 11
  }

  private static let classes: [AccessControl.Accessibility] = [.always, .afterFirstUnlock, .whenUnlocked]

  let item: StoredItem
  let accessControl: AccessControl
  let value: SecretBytes

  fileprivate func encodedDetails() throws -> [UInt8] {
    var fields = Fields()
    for (tag, part) in zip([Tag.service, Tag.account, Tag.group], item.name.parts) { fields.put(tag, part) }
    fields.put(Tag.label, Array(item.label.utf8))
    fields.put(Tag.created, signed: item.created)
    fields.put(Tag.modified, signed: item.modified)
    fields.put(Tag.flags, number: accessControl.flags.rawValue)
    fields.put(Tag.accessibility, Array(accessControl.accessibility.description.utf8))
    fields.put(Tag.pcrs, accessControl.pcrs.sorted().map(UInt8.init(clamping:)))
    fields.put(Tag.details, try item.details?.encoded())
    fields.put(Tag.boot, accessControl.boot?.rule.encoded)
    return try fields.encoded()
  }

  fileprivate static func decoding(_ details: [UInt8], value: SecretBytes) throws -> ExportedItem {
    var fields = try Fields(decoding: details[...])
    let item = try StoredItem(
      name: Keychain.Name(
        service: fields.takeText(Tag.service), account: fields.takeText(Tag.account), group: fields.takeText(Tag.group)),
      label: fields.takeText(Tag.label), created: fields.takeSigned(Tag.created),
      modified: fields.takeSigned(Tag.modified), isThisDeviceOnly: false, keyName: [],
      details: fields.takeIfPresent(Tag.details).map(ItemDetails.init(decoding:)))
    let (flags, name) = (try fields.takeNumber(Tag.flags), try fields.takeText(Tag.accessibility))
    let pcrs = Set(try fields.take(Tag.pcrs).map(Int.init))
    let boot = try fields.takeIfPresent(Tag.boot).map { BootAuthority(try BootRule(decoding: $0)) }
    try fields.finish()
    guard (try? item.name.validate(label: item.label)) != nil, !item.isTPMKey,
      let accessibility = classes.first(where: { $0.description == name }),
      let accessControl = try? AccessControl(
        .init(rawValue: flags), accessibility: accessibility, pcrs: pcrs, boot: boot)
    else { throw Fields.malformed }
    return ExportedItem(item: item, accessControl: accessControl, value: value)
  }
}

/// The plaintext of an export: a heading with a version, then for each item its details and its value, each after a
/// 4-byte length.
enum ExportFormat {
  /// An import holds it all in memory, so an export that is longer is not written.
  static let maximumLength: Int = 1 << 30
  static let tooLarge: EnclaveError = EnclaveError(.inputTooLarge, "An export holds up to 1 GiB, and this is more.")

  private static let magic: [UInt8] = Array(FormatMark.keychainExport.utf8)
  private static let version: UInt8 = 2

  /// Only an export with details or a boot authority takes the second version.
  static func heading(hasDetails: Bool) -> [UInt8] { magic + [hasDetails ? 2 : 1] }

  static func encode(_ item: ExportedItem) throws -> SecretBytes {
    let details = try item.encodedDetails()
    let lengths = [details.count, item.value.count].map { Fields.bytes(of: UInt32(clamping: $0)) }
    return SecretBytes(lengths[0] + details + lengths[1]) + item.value
  }

  /// Returns only once all of the file has proved authentic.
  static func read(_ reader: AgeReader) throws -> [ExportedItem] {
    let notOurs = EnclaveError(
      .malformedInput, "It is not a keychain's export.", cause: .notAnExport,
      hint: "If it is a wallet's backup, restore it as a wallet.")
    var (pieces, length): ([SecretBytes], Int) = ([], 0)
    try reader.readPayload { piece in
      guard !pieces.isEmpty || piece.starts(with: magic) else { throw notOurs }
      length += piece.count
      guard length <= maximumLength else { throw tooLarge }
      pieces.append(SecretBytes(piece))
    }
    let whole = SecretBytes(joining: pieces)
    pieces = []
    return try whole.withUnsafeBytes { bytes in
      var rest = bytes.dropFirst(magic.count)
      guard let found = rest.popFirst(), found > 0 else { throw notOurs }
      try requireKnown(version: found, upTo: version)
      func next() throws -> UnsafeRawBufferPointer {
        let length = Int(Fields.number(ArraySlice(rest.prefix(4))))
        guard length <= Keychain.maximumValueLength, 4 + length <= rest.count else { throw Fields.malformed }
        defer { rest = rest.dropFirst(4 + length) }
        return UnsafeRawBufferPointer(rebasing: rest.dropFirst(4).prefix(length))
      }
      var items: [ExportedItem] = []
      while !rest.isEmpty { items.append(try .decoding(Array(next()), value: SecretBytes(next()))) }
      guard Set(items.map(\.item.name)).count == items.count else { throw Fields.malformed }
      return items
    }
  }
}
