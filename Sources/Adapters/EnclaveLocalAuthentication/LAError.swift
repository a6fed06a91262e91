// swift-format-ignore-file: AlwaysUseLowerCamelCase, NoLeadingUnderscores

import EnclaveSecurity
import Foundation

/// The domain of an `LAError`.
public let LAErrorDomain: String = Failure.authenticationDomain
/// The same.
public let kLAErrorDomain: String = LAErrorDomain

/// Why the user was not authenticated.
public struct LAError: CustomNSError, LocalizedError, Hashable, _ObjectiveCBridgeable {
  /// The causes, with Apple's numbers.
  public enum Code: Int, Sendable {
    /// The user was not recognised, or gave a wrong passcode.
    case authenticationFailed = -1
    /// The user dismissed the prompt.
    case userCancel = -2
    /// The user chose another way. No prompt here offers one.
    case userFallback = -3
    /// The TPM, the agent or the home failed.
    case systemCancel = -4
    /// The home has no passcode.
    case passcodeNotSet = -5
    /// There is no reader, or no presence service.
    case biometryNotAvailable = -6
    /// The user has no enrolled fingerprint.
    case biometryNotEnrolled = -7
    /// The TPM takes no more guesses for now.
    case biometryLockout = -8
    /// The context was invalidated during the prompt.
    case appCancel = -9
    /// The context was invalidated before.
    case invalidContext = -10
    /// There is no watch or other companion.
    case companionNotAvailable = -11
    /// The reader is not paired. It is never given here.
    case biometryNotPaired = -12
    /// The reader is not connected. It is never given here.
    case biometryDisconnected = -13
    /// A view has the wrong size. It is never given here.
    case invalidDimensions = -14
    /// The user would have to be asked, and cannot be.
    case notInteractive = -1004

    /// The older name of `biometryNotAvailable`.
    public static let touchIDNotAvailable: Code = .biometryNotAvailable
    /// The older name of `biometryNotEnrolled`.
    public static let touchIDNotEnrolled: Code = .biometryNotEnrolled
    /// The older name of `biometryLockout`.
    public static let touchIDLockout: Code = .biometryLockout
    /// The older name of `companionNotAvailable`.
    public static let watchNotAvailable: Code = .companionNotAvailable

    /// Lets a code be caught, as in `catch LAError.userCancel`.
    public static func ~= (code: Code, error: any Error) -> Bool { (error as? LAError)?.code == code }
  }

  /// The same failure as an `NSError`.
  public let _nsError: NSError

  /// Takes an error of `LAErrorDomain`.
  public init(_nsError: NSError) { self._nsError = _nsError }

  /// Makes an error.
  public init(_ code: Code, userInfo: [String: Any] = [:]) {
    _nsError = NSError(domain: LAErrorDomain, code: code.rawValue, userInfo: userInfo)
  }

  init(_ code: Code, _ message: String) { self.init(code, userInfo: [NSLocalizedDescriptionKey: message]) }

  /// `otherwise` is for a fault that is not the user's.
  init(_ error: any Error, otherwise: Code) {
    let failure = Failure(error)
    self = error as? LAError ?? LAError(failure.authenticationCode.flatMap(Code.init) ?? otherwise, failure.message)
  }

  /// The cause.
  public var code: Code { Code(rawValue: errorCode) ?? .authenticationFailed }
  /// `LAErrorDomain`.
  public static var errorDomain: String { LAErrorDomain }
  /// The number of the cause.
  public var errorCode: Int { _nsError.code }
  /// Further facts.
  public var errorUserInfo: [String: Any] { _nsError.userInfo }
  /// The same.
  public var userInfo: [String: Any] { errorUserInfo }
  /// The cause in words.
  public var errorDescription: String? { errorUserInfo[NSLocalizedDescriptionKey] as? String }

  /// The code `authenticationFailed`.
  public static var authenticationFailed: Code { .authenticationFailed }
  /// The code `userCancel`.
  public static var userCancel: Code { .userCancel }
  /// The code `userFallback`.
  public static var userFallback: Code { .userFallback }
  /// The code `systemCancel`.
  public static var systemCancel: Code { .systemCancel }
  /// The code `passcodeNotSet`.
  public static var passcodeNotSet: Code { .passcodeNotSet }
  /// The code `biometryNotAvailable`.
  public static var biometryNotAvailable: Code { .biometryNotAvailable }
  /// The code `biometryNotEnrolled`.
  public static var biometryNotEnrolled: Code { .biometryNotEnrolled }
  /// The code `biometryLockout`.
  public static var biometryLockout: Code { .biometryLockout }
  /// The code `appCancel`.
  public static var appCancel: Code { .appCancel }
  /// The code `invalidContext`.
  public static var invalidContext: Code { .invalidContext }
  /// The code `companionNotAvailable`.
  public static var companionNotAvailable: Code { .companionNotAvailable }
  /// The code `biometryNotPaired`.
  public static var biometryNotPaired: Code { .biometryNotPaired }
  /// The code `biometryDisconnected`.
  public static var biometryDisconnected: Code { .biometryDisconnected }
  /// The code `invalidDimensions`.
  public static var invalidDimensions: Code { .invalidDimensions }
  /// The code `notInteractive`.
  public static var notInteractive: Code { .notInteractive }
  /// The code `touchIDNotAvailable`.
  public static var touchIDNotAvailable: Code { .touchIDNotAvailable }
  /// The code `touchIDNotEnrolled`.
  public static var touchIDNotEnrolled: Code { .touchIDNotEnrolled }
  /// The code `touchIDLockout`.
  public static var touchIDLockout: Code { .touchIDLockout }
  /// The code `watchNotAvailable`.
  public static var watchNotAvailable: Code { .watchNotAvailable }

  // With these, `as? LAError` takes an NSError of this domain, as it does on Apple's systems.

  /// Swift's runtime calls this.
  public func _bridgeToObjectiveC() -> NSError { _nsError }

  /// Swift's runtime calls this.
  public static func _conditionallyBridgeFromObjectiveC(_ source: NSError, result: inout LAError?) -> Bool {
    result = source.domain == LAErrorDomain ? LAError(_nsError: source) : nil
    return result != nil
  }

  /// Swift's runtime calls this.
  public static func _forceBridgeFromObjectiveC(_ source: NSError, result: inout LAError?) {
    result = LAError(_nsError: source)
  }

  /// Swift's runtime calls this.
  public static func _unconditionallyBridgeFromObjectiveC(_ source: NSError?) -> LAError {
    source.map(LAError.init(_nsError:)) ?? LAError(.authenticationFailed)
  }
}

/// The number of `authenticationFailed`.
public let kLAErrorAuthenticationFailed: Int32 = Int32(LAError.authenticationFailed.rawValue)
/// The number of `userCancel`.
public let kLAErrorUserCancel: Int32 = Int32(LAError.userCancel.rawValue)
/// The number of `userFallback`.
public let kLAErrorUserFallback: Int32 = Int32(LAError.userFallback.rawValue)
/// The number of `systemCancel`.
public let kLAErrorSystemCancel: Int32 = Int32(LAError.systemCancel.rawValue)
/// The number of `passcodeNotSet`.
public let kLAErrorPasscodeNotSet: Int32 = Int32(LAError.passcodeNotSet.rawValue)
/// The number of `biometryNotAvailable`.
public let kLAErrorBiometryNotAvailable: Int32 = Int32(LAError.biometryNotAvailable.rawValue)
/// The number of `biometryNotEnrolled`.
public let kLAErrorBiometryNotEnrolled: Int32 = Int32(LAError.biometryNotEnrolled.rawValue)
/// The number of `biometryLockout`.
public let kLAErrorBiometryLockout: Int32 = Int32(LAError.biometryLockout.rawValue)
/// The number of `touchIDNotAvailable`.
public let kLAErrorTouchIDNotAvailable: Int32 = Int32(LAError.touchIDNotAvailable.rawValue)
/// The number of `touchIDNotEnrolled`.
public let kLAErrorTouchIDNotEnrolled: Int32 = Int32(LAError.touchIDNotEnrolled.rawValue)
/// The number of `touchIDLockout`.
public let kLAErrorTouchIDLockout: Int32 = Int32(LAError.touchIDLockout.rawValue)
/// The number of `appCancel`.
public let kLAErrorAppCancel: Int32 = Int32(LAError.appCancel.rawValue)
/// The number of `invalidContext`.
public let kLAErrorInvalidContext: Int32 = Int32(LAError.invalidContext.rawValue)
/// The number of `notInteractive`.
public let kLAErrorNotInteractive: Int32 = Int32(LAError.notInteractive.rawValue)
