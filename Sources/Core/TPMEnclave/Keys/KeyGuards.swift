import EnclaveCoding
import EnclaveTPMStructures

/// A key's access control, and all that is pinned to satisfy it.
struct KeyGuards: Sendable {
  private enum Tag {
    static let rules: UInt8 = 4
    static let passcode: UInt8 = 5
    static let presence: UInt8 = 6
    static let pcrs: UInt8 = 7
    static let passwordSalt: UInt8 = 8
  }

  let accessControl: AccessControl
  let passcode: Passcode?
  let presence: PresenceBinding?
  let pcrs: PCRValues?
  let passwordSalt: [UInt8]?
  /// Nil for a key that needs nothing.
  let policy: Policy?

  var rules: KeyRules { accessControl.rules }

  init(
    _ accessControl: AccessControl = .privateKeyUsage, passcode: Passcode? = nil, presence: PresenceBinding? = nil,
    pcrs: PCRValues? = nil, passwordSalt: [UInt8]? = nil
  ) throws {
    guard passwordSalt?.count == (accessControl.rules.hasPassword ? 32 : nil) else { throw Fields.malformed }
    self.accessControl = accessControl
    self.passcode = passcode
    self.presence = presence
    self.pcrs = pcrs
    self.passwordSalt = passwordSalt
    policy = try accessControl.rules.policy(indices: passcode?.indices, presence: presence, pcrs: pcrs)
  }

  init(taking fields: inout Fields) throws {
    let bytes = fields.takeIfPresent(Tag.rules) ?? [0, 0, 0, 0]
    guard bytes.count == 4, let user = KeyRules.User(rawValue: bytes[0]),
      let availability = KeyRules.Availability(rawValue: bytes[1]), bytes[2] < 2, bytes[3] < 2
    else { throw Fields.malformed }
    let pcrs = try fields.takeIfPresent(Tag.pcrs).map(PCRValues.init(decoding:))
    let rules = KeyRules(
      user: user, availability: availability, pcrs: Set(pcrs?.indices ?? []), hasPassword: bytes[2] == 1)
    try self.init(
      AccessControl(rules, isThisDeviceOnly: bytes[3] == 1),
      passcode: fields.takeIfPresent(Tag.passcode).map(Passcode.init(decoding:)),
      presence: fields.takeIfPresent(Tag.presence).map(PresenceBinding.init(decoding:)), pcrs: pcrs,
      passwordSalt: fields.takeIfPresent(Tag.passwordSalt))
  }

  func put(into fields: inout Fields) {
    guard accessControl != .privateKeyUsage else { return }
    let switches: [UInt8] = [rules.hasPassword, accessControl.accessibility.isThisDeviceOnly].map { $0 ? 1 : 0 }
    fields.put(Tag.rules, [rules.user.rawValue, rules.availability.rawValue] + switches)
    fields.put(Tag.passcode, passcode?.encoded)
    fields.put(Tag.presence, presence?.encoded)
    fields.put(Tag.pcrs, pcrs?.encoded)
    fields.put(Tag.passwordSalt, passwordSalt)
  }

  /// The public area that the TPM must hold for these guards to mean anything.
  func publicArea(usage: KeyUsage) throws -> PublicArea {
    try .p256(attributes: rules.attributes.union(usage.attributes()), authPolicy: policy?.digest ?? [])
  }
}
