import EnclaveTPMStructures

extension AccessControl {
  /// `SecAccessControlCreateFlags`, with Apple's bits.
  public struct Flags: OptionSet, Hashable, Sendable {
    /// The bits of the set.
    public let rawValue: UInt32

    /// Makes a set from its bits.
    public init(rawValue: UInt32) { self.rawValue = rawValue }

    /// The passcode, or the system's own authentication.
    public static let userPresence: Flags = Flags(rawValue: 1 << 0)
    /// Any enrolled fingerprint.
    public static let biometryAny: Flags = Flags(rawValue: 1 << 1)
    /// A fingerprint, for as long as the enrolled prints do not change.
    public static let biometryCurrentSet: Flags = Flags(rawValue: 1 << 3)
    /// The home's passcode.
    public static let devicePasscode: Flags = Flags(rawValue: 1 << 4)
    /// Either the passcode or a fingerprint is enough.
    public static let or: Flags = Flags(rawValue: 1 << 14)
    /// Both the passcode and a fingerprint are needed.
    public static let and: Flags = Flags(rawValue: 1 << 15)
    /// True of every key here, and accepted so that Apple's code ports as it is.
    public static let privateKeyUsage: Flags = Flags(rawValue: 1 << 30)
    /// A password for this key alone, on top of the rest.
    public static let applicationPassword: Flags = Flags(rawValue: 1 << 31)

    func user() throws -> KeyRules.User {
      func refusal(_ message: String) -> EnclaveError {
        EnclaveError(.invalidArgument, message, hint: "Apple's systems refuse that too. Leave one of them out.")
      }
      var factors = subtracting([.privateKeyUsage, .applicationPassword])
      if factors.isSuperset(of: [.and, .or]) { throw refusal("An access control cannot have both `and` and `or`.") }
      if factors.isSuperset(of: [.biometryAny, .biometryCurrentSet]) {
        throw refusal("An access control cannot have both kinds of biometry.")
      }
      if factors.contains(.userPresence), factors != .userPresence {
        throw refusal("User presence cannot be combined with anything but a password.")
      }
      factors.subtract([.and, .or])
      if factors.rawValue.nonzeroBitCount > 1 { factors.insert(contains(.or) ? .or : .and) }
      guard let user = KeyRules.User.allCases.first(where: { Flags($0) == factors }) else {
        throw EnclaveError(.invalidArgument, "An access control has a flag that is not supported here.")
      }
      return user
    }
  }
}

extension AccessControl.Flags {
  package init(_ rule: RuleName) {
    switch rule {
    case .passcode: self = .devicePasscode
    case .userPresence: self = .userPresence
    case .biometry: self = .biometryAny
    case .biometryCurrentSet: self = .biometryCurrentSet
    case .password: self = .applicationPassword
    }
  }

  init(_ user: KeyRules.User) {
    let factors = user.ruleNames.map(Self.init)
    self.init(factors)
    if factors.count > 1 { insert(user.takesEither ? .or : .and) }
  }
}
