import EnclaveTPMStructures

/// What the TPM demands before it uses a key, as `SecAccessControl` says it. It is fixed when the key is made.
public struct AccessControl: Hashable, Sendable {
  /// No prompt: whoever has the key and can reach its TPM may use it.
  public static let privateKeyUsage: AccessControl = AccessControl(KeyRules())
  /// The passcode or the system's own authentication, at every use.
  public static let userPresence: AccessControl = AccessControl(KeyRules(user: .presence))
  /// The passcode, at every use.
  public static let devicePasscode: AccessControl = AccessControl(KeyRules(user: .passcode))
  /// Any enrolled fingerprint, at every use.
  public static let biometryAny: AccessControl = AccessControl(KeyRules(user: .biometry))
  /// A fingerprint at every use, until the enrolled prints change.
  public static let biometryCurrentSet: AccessControl = AccessControl(KeyRules(user: .currentSet))
  /// A password for this key alone, at every use.
  public static let applicationPassword: AccessControl = AccessControl(KeyRules(hasPassword: true))

  package let rules: KeyRules
  private let isThisDeviceOnly: Bool

  /// Combines flags as Apple does, and refuses what Apple refuses. Two factors with neither `and` nor `or` are both
  /// needed.
  ///
  /// - Parameters:
  ///   - flags: What the user must give at each use.
  ///   - accessibility: The state that the home must be in.
  ///   - pcrs: PCRs, 0 to 23, that must keep their present values. A firmware update can end such a key for good.
  public init(_ flags: Flags, accessibility: Accessibility = .always, pcrs: Set<Int> = []) throws {
    guard pcrs.allSatisfy(PCRValues.validIndices.contains) else {
      throw EnclaveError(.invalidArgument, "PCRs are numbered 0 to 23.")
    }
    let rules = KeyRules(
      user: try flags.user(), availability: accessibility.availability, pcrs: pcrs,
      hasPassword: flags.contains(.applicationPassword))
    self.init(rules, isThisDeviceOnly: accessibility.isThisDeviceOnly)
  }

  package init(_ rules: KeyRules, isThisDeviceOnly: Bool = false) {
    self.rules = rules
    self.isThisDeviceOnly = isThisDeviceOnly
  }

  /// The flags, in one spelling: always with `privateKeyUsage`, and with `and` or `or` only between two factors.
  public var flags: Flags { [Flags(rules.user), .privateKeyUsage, rules.hasPassword ? .applicationPassword : []] }

  /// The state that the home must be in.
  public var accessibility: Accessibility { Accessibility(rules.availability, isThisDeviceOnly: isThisDeviceOnly) }

  /// The PCRs that the key is bound to.
  public var pcrs: Set<Int> { rules.pcrs }

}
