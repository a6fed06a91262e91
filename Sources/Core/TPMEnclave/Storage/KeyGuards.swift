import EnclaveCoding
import EnclaveTPMStructures

/// A key's access control, and all that is pinned to satisfy it.
struct KeyGuards: Sendable {
  enum Tag {
    static let rules: UInt8 = 4
    static let passcode: UInt8 = 5
    static let presence: UInt8 = 6
    static let pcrs: UInt8 = 7
    static let passwordSalt: UInt8 = 8
    static let boot: UInt8 = 9
    static let importParent: UInt8 = 10
    static let importParentPrivate: UInt8 = 11
  }

  let accessControl: AccessControl
  let passcode: Passcode?
  let presence: PresenceBinding?
  let pcrs: PCRValues?
  let passwordSalt: [UInt8]?
  /// For an imported key, the parent between it and the storage parent.
  let importParent: KeyBlob?
  /// Nil for a key that needs nothing.
  let policy: Policy?

  var rules: KeyRules { accessControl.rules }

  init(
    _ accessControl: AccessControl = .privateKeyUsage, passcode: Passcode? = nil, presence: PresenceBinding? = nil,
    pcrs: PCRValues? = nil, passwordSalt: [UInt8]? = nil, importParent: KeyBlob? = nil
  ) throws {
    if let area = importParent?.publicArea, try area.likelyTemplates().first != .importParentTemplate() {
      throw EnclaveError(
        .malformedInput, "Its parent is not one that can only import and load, and so could give the key away.")
    }
    self.importParent = importParent
    guard passwordSalt?.count == (accessControl.rules.hasPassword ? 32 : nil) else { throw Fields.malformed }
    self.accessControl = accessControl
    self.passcode = passcode
    self.presence = presence
    self.pcrs = pcrs
    self.passwordSalt = passwordSalt
    policy = try accessControl.rules.policy(
      indices: passcode?.indices, presence: presence, pcrs: pcrs, isImported: importParent != nil)
  }

  init(taking fields: inout Fields) throws {
    let pcrs = try fields.takeIfPresent(Tag.pcrs).map(PCRValues.init(decoding:))
    try self.init(
      AccessControl(
        stored: fields.takeIfPresent(Tag.rules) ?? [0, 0, 0, 0], pcrs: Set(pcrs?.indices ?? []),
        boot: fields.takeIfPresent(Tag.boot).map(BootRule.init(decoding:))),
      passcode: fields.takeIfPresent(Tag.passcode).map(Passcode.init(decoding:)),
      presence: fields.takeIfPresent(Tag.presence).map(PresenceBinding.init(decoding:)), pcrs: pcrs,
      passwordSalt: fields.takeIfPresent(Tag.passwordSalt),
      importParent: fields.takeIfPresent(Tag.importParent).map {
        try KeyBlob(publicArea: PublicArea(bytes: $0), privateArea: fields.take(Tag.importParentPrivate))
      })
  }

  func put(into fields: inout Fields) {
    fields.put(Tag.importParent, importParent?.publicArea.bytes)
    fields.put(Tag.importParentPrivate, importParent?.privateArea)
    guard accessControl != .privateKeyUsage else { return }
    fields.put(Tag.rules, accessControl.stored)
    fields.put(Tag.passcode, passcode?.encoded)
    fields.put(Tag.presence, presence?.encoded)
    fields.put(Tag.pcrs, pcrs?.encoded)
    fields.put(Tag.passwordSalt, passwordSalt)
    fields.put(Tag.boot, rules.boot?.encoded)
  }

  /// The public area that the TPM must hold for these guards to mean anything.
  func publicArea(usage: KeyUsage, point: P256PublicKey? = nil) throws -> PublicArea {
    let attributes = importParent == nil ? rules.attributes : rules.importedAttributes
    return try .p256(attributes: attributes.union(usage.attributes()), authPolicy: policy?.digest ?? [], point: point)
  }
}
