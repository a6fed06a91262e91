import EnclaveEnrollment
import EnclaveTPMStructures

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
