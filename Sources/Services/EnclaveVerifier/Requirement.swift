import EnclaveEnrollment
import EnclaveTPMStructures

/// Something that a key's TPM demands on every way to a signature. Later releases may add more.
///
/// Attestation shows the policy's shape. It cannot show that a passcode is secret, or that approvals come from a real
/// presence service.
public struct Requirement: Hashable, Sendable, CustomStringConvertible {
  /// The name as `--require` spells it.
  public let description: String

  private init(_ name: String) { description = name }

  /// The requirement of that name in any letter case, or nil if there is none.
  public init?(name: String) {
    guard let match = Self.all.first(where: { $0.description == name.lowercased() }) else { return nil }
    self = match
  }

  /// The home's passcode.
  public static let passcode: Requirement = Requirement("passcode")
  /// The passcode, or any approval through the presence service.
  public static let userPresence: Requirement = Requirement("user-presence")
  /// A fingerprint.
  public static let biometry: Requirement = Requirement("biometry")
  /// A fingerprint from the set that was enrolled when the key was made.
  public static let biometryCurrentSet: Requirement = Requirement("biometry-current-set")
  /// The key's own password.
  public static let password: Requirement = Requirement("password")

  package static let all: [Requirement] = [.passcode, .userPresence, .biometry, .biometryCurrentSet, .password]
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
