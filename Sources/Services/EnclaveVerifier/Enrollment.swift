import EnclaveCoding
import EnclaveEnrollment
import EnclaveTPMStructures
import FoundationEssentials

/// A key that a verifier knows to be confined to a TPM, and whose it is.
public struct Enrollment: Sendable {
  let candidate: Candidate
  /// When it was made or last renewed.
  public let enrolled: Date
  /// When its requests stop being accepted, unless it is enrolled again.
  public let expires: Date
  /// When it was revoked, if it was.
  public internal(set) var revoked: Date?

  /// The key's RFC 7638 thumbprint, which is also the `kid` of its requests.
  public var id: String { publicKey.thumbprint }
  /// The account that the key belongs to.
  public var account: String { candidate.account.name }
  /// The key.
  public var publicKey: P256PublicKey { candidate.publicKey }
  /// What the TPM demands for every signature.
  public var requirements: Set<Requirement> { candidate.claim.guarantees }
  /// The SHA-256 of the endorsement key's modulus or X9.63 point, in hex. A TPM may have one key of each kind.
  public var endorsementKey: String { candidate.endorsementKey.hex }
  /// The state that the key's home must be in, such as `when-unlocked`.
  public var accessible: String { candidate.claim.rules.availability.name }
  /// The PCRs that the key is bound to.
  public var pcrs: Set<Int> { candidate.claim.rules.pcrs }
  /// Who says which boots the key works in: `approved` for its user, or a boot key's fingerprint as systemd writes it.
  public var boot: String? { candidate.claim.rules.boot?.name }
}

extension Enrollment: Stored {
  private enum Tag {
    static let enrolled: UInt8 = 16
    static let expires: UInt8 = 17
    static let revoked: UInt8 = 18
  }

  static let prefix: String = "enrollment"
  static let laterFields: [UInt8: UInt8] = Candidate.laterFields

  init(taking fields: inout Fields) throws {
    try self.init(
      candidate: Candidate(taking: &fields), enrolled: fields.takeTime(Tag.enrolled),
      expires: fields.takeTime(Tag.expires), revoked: fields.takeTimeIfPresent(Tag.revoked))
  }

  func fields() throws -> Fields {
    var fields = try candidate.fields()
    fields.put(Tag.enrolled, time: enrolled)
    fields.put(Tag.expires, time: expires)
    fields.put(Tag.revoked, time: revoked)
    return fields
  }

  /// Whether `text` could be an ID, and so is fit to be part of a storage key.
  static func isID(_ text: String) -> Bool {
    text.utf8.count == 43 && [UInt8](base64: text).map(TextEncoding.base64url.string) == text
  }

  func requireActive(at time: Date) throws {
    try requireNotRevoked()
    guard time < expires else {
      throw Refusal.enrollmentExpired.error("The key's enrollment has expired.", hint: "Enrol it again.")
    }
  }

  func requireNotRevoked() throws {
    guard revoked == nil else { throw Refusal.revoked.error("The key has been revoked.", hint: "Enrol a new key.") }
  }
}

/// Something that a key's TPM demands on every way to a signature. Later releases may add more.
///
/// Attestation shows the policy's shape. It cannot show that a passcode is secret, or that approvals come from a real
/// presence service.
public struct Requirement: Hashable, Sendable, CustomStringConvertible {
  /// Its name, such as `user-presence`.
  public let description: String

  private init(_ rule: RuleName) { description = rule.rawValue }

  /// The requirement of that name in any letter case, or nil if there is none.
  public init?(name: String) {
    guard let rule = RuleName(rawValue: name.lowercased()) else { return nil }
    self.init(rule)
  }

  /// The home's passcode.
  public static let passcode: Requirement = Requirement(.passcode)
  /// The passcode, or any approval through the presence service.
  public static let userPresence: Requirement = Requirement(.userPresence)
  /// A fingerprint.
  public static let biometry: Requirement = Requirement(.biometry)
  /// A fingerprint from the set that was enrolled when the key was made.
  public static let biometryCurrentSet: Requirement = Requirement(.biometryCurrentSet)
  /// The key's own password.
  public static let password: Requirement = Requirement(.password)

}

extension AccessClaim {
  /// What every branch that can sign demands.
  var guarantees: Set<Requirement> {
    let user = rules.user
    let soleFactor = user.takesEither ? nil : user.factor
    let holding: [Requirement: Bool] = [
      // A `user-presence` key that was made where there is no service has its passcode branch alone.
      .passcode: user.demandsPasscode || (user == .presence && presence == nil), .userPresence: user != .none,
      .biometry: soleFactor != nil, .biometryCurrentSet: soleFactor == .biometryCurrentSet,
      .password: rules.hasPassword,
    ]
    return Set(holding.filter(\.value).keys)
  }
}

extension [Enrollment] {
  func listed(for account: Account?) -> [Enrollment] {
    filter { account == nil || $0.candidate.account == account }
      .sorted { ($0.account, $0.enrolled) < ($1.account, $1.enrolled) }
  }
}
