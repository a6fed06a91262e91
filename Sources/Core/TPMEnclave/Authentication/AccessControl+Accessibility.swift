import EnclaveTPMStructures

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
