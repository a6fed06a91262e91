// swift-format-ignore-file: AlwaysUseLowerCamelCase

import Foundation
import TPMEnclave

/// What it takes to use a key or to read an item. The TPM enforces it.
public final class SecAccessControl: NSObject, @unchecked Sendable {
  package let rules: AccessControl

  init(_ rules: AccessControl) { self.rules = rules }

  /// Its flags and class.
  public override var description: String { "<SecAccessControl \(rules)>" }
  /// The same for equal rules.
  public override var hash: Int { rules.hashValue }
  /// Whether the other has the same rules.
  public override func isEqual(_ object: Any?) -> Bool { (object as? SecAccessControl)?.rules == rules }
}

/// What the user must give at each use.
public struct SecAccessControlCreateFlags: OptionSet, Hashable, Sendable {
  /// The bits of the set.
  public let rawValue: CFOptionFlags

  /// Makes a set from its bits.
  public init(rawValue: CFOptionFlags) { self.rawValue = rawValue }

  private init(_ flag: AccessControl.Flags) { rawValue = CFOptionFlags(flag.rawValue) }

  /// The passcode, or the system's own authentication.
  public static let userPresence: Self = Self(AccessControl.Flags.userPresence)
  /// Any enrolled fingerprint.
  public static let biometryAny: Self = Self(AccessControl.Flags.biometryAny)
  /// The older name of `biometryAny`.
  public static let touchIDAny: Self = biometryAny
  /// A fingerprint, for as long as the enrolled prints do not change.
  public static let biometryCurrentSet: Self = Self(AccessControl.Flags.biometryCurrentSet)
  /// The older name of `biometryCurrentSet`.
  public static let touchIDCurrentSet: Self = biometryCurrentSet
  /// The home's passcode.
  public static let devicePasscode: Self = Self(AccessControl.Flags.devicePasscode)
  /// A paired device. There is none, so it is refused unless `or` offers another way.
  public static let companion: Self = Self(rawValue: 1 << 5)
  /// The older name of `companion`.
  public static let watch: Self = companion
  /// One of the factors is enough.
  public static let or: Self = Self(AccessControl.Flags.or)
  /// All of the factors are needed.
  public static let and: Self = Self(AccessControl.Flags.and)
  /// True of every key.
  public static let privateKeyUsage: Self = Self(AccessControl.Flags.privateKeyUsage)
  /// The password that an `LAContext` was given, on top of the rest.
  public static let applicationPassword: Self = Self(AccessControl.Flags.applicationPassword)
}

/// Makes an access control. `protection` is one of the `kSecAttrAccessible…` constants.
public func SecAccessControlCreateWithFlags(
  _ allocator: CFAllocator?, _ protection: CFTypeRef, _ flags: SecAccessControlCreateFlags,
  _ error: UnsafeMutablePointer<Unmanaged<CFError>?>?
) -> SecAccessControl? {
  Failure.reporting(to: error) {
    let hasOtherWay =
      flags.contains(.or) && !flags.isDisjoint(with: [.biometryAny, .biometryCurrentSet, .devicePasscode])
    guard !flags.contains(.companion) || hasOtherWay else { throw Failure.lacking("A watch or other companion") }
    guard let bits = UInt32(exactly: flags.subtracting(.companion).rawValue),
      let accessibility = AccessControl.Accessibility(constant: protection)
    else { throw Failure.parameter("The flags or the protection are not Apple's.") }
    return SecAccessControl(try AccessControl(.init(rawValue: bits), accessibility: accessibility))
  }
}

extension AccessControl.Accessibility {
  private static var constants: [(Self, CFString)] {
    [
      (.whenUnlocked, kSecAttrAccessibleWhenUnlocked), (.afterFirstUnlock, kSecAttrAccessibleAfterFirstUnlock),
      (.always, kSecAttrAccessibleAlways), (.whenUnlockedThisDeviceOnly, kSecAttrAccessibleWhenUnlockedThisDeviceOnly),
      (.afterFirstUnlockThisDeviceOnly, kSecAttrAccessibleAfterFirstUnlockThisDeviceOnly),
      (.alwaysThisDeviceOnly, kSecAttrAccessibleAlwaysThisDeviceOnly),
      (.whenPasscodeSetThisDeviceOnly, kSecAttrAccessibleWhenPasscodeSetThisDeviceOnly),
    ]
  }

  init?(constant: Any) {
    guard let match = Self.constants.first(where: { $1.plain == Parameters.text(constant) }) else { return nil }
    self = match.0
  }

  var constant: CFString { Self.constants.first { $0.0 == self }?.1 ?? kSecAttrAccessibleWhenPasscodeSetThisDeviceOnly }
}

extension Parameters {
  /// What is given of an item's rules.
  mutating func rules() throws -> (flags: AccessControl.Flags?, accessibility: AccessControl.Accessibility?) {
    let control = try take(kSecAttrAccessControl) { $0 as? SecAccessControl }?.rules
    let accessibility = try take(kSecAttrAccessible, as: AccessControl.Accessibility.init(constant:))
    guard let control else { return (nil, accessibility) }
    guard (accessibility ?? control.accessibility) == control.accessibility else {
      throw Failure.parameter("kSecAttrAccessible and kSecAttrAccessControl name different classes.")
    }
    return (control.flags, control.accessibility)
  }

  /// The rules for something new.
  mutating func accessControl() throws -> AccessControl {
    let (flags, accessibility) = try rules()
    return try AccessControl(flags ?? [], accessibility: accessibility ?? .whenUnlocked)
  }
}
