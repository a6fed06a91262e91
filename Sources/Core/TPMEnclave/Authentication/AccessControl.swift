import EnclaveCoding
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
    try self.init(flags, accessibility: accessibility, pcrs: pcrs, boot: nil)
  }

  /// The same, for a key that works only in the boots that `boot` allows, and so can outlive an update.
  public init(_ flags: Flags, accessibility: Accessibility = .always, pcrs: Set<Int> = [], boot: BootAuthority?) throws
  {
    guard pcrs.allSatisfy(PCRValues.validIndices.contains) else {
      throw EnclaveError(.invalidArgument, "PCRs are numbered 0 to 23.")
    }
    let rules = KeyRules(
      user: try flags.user(), availability: accessibility.availability, pcrs: pcrs, boot: boot?.rule,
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

  /// Who says which boots the key works in, if anyone does.
  public var boot: BootAuthority? { rules.boot.map(BootAuthority.init) }

}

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

extension AccessControl {
  /// `kSecAttrAccessible`: the state that the home must be in. A key never leaves its device, so for keys each
  /// `ThisDeviceOnly` class acts as its twin does.
  public struct Accessibility: Hashable, Sendable, CustomStringConvertible {
    /// At any time.
    public static let always: Accessibility = Accessibility(.always)
    /// From the first entry of the passcode until a reboot.
    public static let afterFirstUnlock: Accessibility = Accessibility(.afterFirstUnlock)
    /// From an unlock until a lock, the end of its timer or a reboot.
    public static let whenUnlocked: Accessibility = Accessibility(.whenUnlocked)
    /// As `whenUnlocked`. Like every class but `always`, it ends for good when the passcode is removed.
    public static let whenPasscodeSet: Accessibility = Accessibility(.whenPasscodeSet)
    /// `always`, for what must not go to another device.
    public static let alwaysThisDeviceOnly: Accessibility = always.thisDeviceOnly
    /// `afterFirstUnlock`, for what must not go to another device.
    public static let afterFirstUnlockThisDeviceOnly: Accessibility = afterFirstUnlock.thisDeviceOnly
    /// `whenUnlocked`, for what must not go to another device.
    public static let whenUnlockedThisDeviceOnly: Accessibility = whenUnlocked.thisDeviceOnly
    /// `whenPasscodeSet`, by Apple's name for it.
    public static let whenPasscodeSetThisDeviceOnly: Accessibility = whenPasscodeSet.thisDeviceOnly

    package let availability: KeyRules.Availability
    package let isThisDeviceOnly: Bool

    package init(_ availability: KeyRules.Availability, isThisDeviceOnly: Bool = false) {
      self.availability = availability
      self.isThisDeviceOnly = isThisDeviceOnly
    }

    /// The name of the class, such as `when-unlocked`.
    public var description: String { availability.name }

    private var thisDeviceOnly: Accessibility { Accessibility(availability, isThisDeviceOnly: true) }
  }
}

extension AccessControl {
  private static let storedLength: Int = 4
  private static let bootMark: UInt8 = 0xFF

  /// All but the PCRs and the boot authority, as a key's file has it.
  var stored: [UInt8] {
    [rules.user.rawValue, rules.availability.rawValue, rules.hasPassword ? 1 : 0, isThisDeviceOnly ? 1 : 0]
  }

  init(stored bytes: [UInt8], pcrs: Set<Int>, boot: BootRule?) throws {
    guard bytes.count == Self.storedLength, let user = KeyRules.User(rawValue: bytes[0]),
      let availability = KeyRules.Availability(rawValue: bytes[1]), bytes[2] < 2, bytes[3] < 2,
      pcrs.allSatisfy(PCRValues.validIndices.contains)
    else { throw Fields.malformed }
    self.init(
      KeyRules(user: user, availability: availability, pcrs: pcrs, boot: boot, hasPassword: bytes[2] == 1),
      isThisDeviceOnly: bytes[3] == 1)
  }

  /// All of it, with a byte for each PCR, and then any boot authority after a mark.
  package var encoded: [UInt8] {
    stored + pcrs.sorted().map { UInt8(clamping: $0) } + (rules.boot.map { [Self.bootMark] + $0.encoded } ?? [])
  }

  package init(decoding bytes: [UInt8]) throws {
    let pcrs = bytes.dropFirst(Self.storedLength).prefix { $0 != Self.bootMark }
    let rest = bytes.dropFirst(Self.storedLength + pcrs.count)
    try self.init(
      stored: Array(bytes.prefix(Self.storedLength)), pcrs: Set(pcrs.map { Int($0) }),
      boot: rest.isEmpty ? nil : BootRule(decoding: Array(rest.dropFirst())))
  }
}

extension AccessControl: CustomStringConvertible {
  /// Its flags, and then any class and PCRs, such as `[userPresence, privateKeyUsage] when-unlocked`.
  public var description: String {
    let parts = [
      flags.description, rules.availability == .always ? nil : accessibility.description,
      isThisDeviceOnly ? "this-device-only" : nil,
      pcrs.isEmpty ? nil : "pcrs:" + pcrs.sorted().map { String($0) }.joined(separator: "+"),
      boot.map { "boot:\($0)" },
    ]
    return parts.compactMap { $0 }.joined(separator: " ")
  }
}

extension AccessControl.Flags: CustomStringConvertible {
  private static let names: KeyValuePairs<String, Self> = [
    "userPresence": .userPresence, "biometryAny": .biometryAny, "biometryCurrentSet": .biometryCurrentSet,
    "devicePasscode": .devicePasscode, "or": .or, "and": .and, "privateKeyUsage": .privateKeyUsage,
    "applicationPassword": .applicationPassword,
  ]

  /// The names of the flags, such as `[userPresence, privateKeyUsage]`.
  public var description: String { "[\(Self.names.filter { contains($0.value) }.map(\.key).joined(separator: ", "))]" }
}
