// swift-format-ignore-file: AlwaysUseLowerCamelCase

import EnclaveCrypto
import EnclaveKeychain
import Foundation
import TPMEnclave

/// A failure as Apple's API reports it.
package struct Failure: Error {
  /// The domain of `LAError`.
  package static let authenticationDomain: String = "com.apple.LocalAuthentication"
  private static let threadKey: String = "EnclaveSecurity.lastFailure"

  let status: OSStatus
  package let message: String
  /// The code of the `LAError`, if the failure is one of authentication.
  package private(set) var authenticationCode: Int?

  package init(_ status: OSStatus, _ message: String, authenticationCode: Int? = nil) {
    self.status = status
    self.message = message
    self.authenticationCode = authenticationCode
  }

  static func parameter(_ message: String) -> Failure { Failure(errSecParam, message) }
  static func lacking(_ what: String) -> Failure { Failure(errSecUnimplemented, "\(what) is not supported here.") }

  package init(_ error: any Error) {
    switch error {
    case let failure as Failure: self = failure
    case let error as EnclaveError:
      self.init(error.status, error.description, authenticationCode: error.authenticationCode)
    default: self.init(error is CancellationError ? errSecUserCanceled : errSecInternalComponent, "\(error)")
    }
  }

  /// A status has no room for the cause, so the thread keeps that for `SecCopyErrorMessageString`.
  static func status(of body: () throws -> Void) -> OSStatus {
    do {
      try body()
      return errSecSuccess
    } catch {
      let failure = Failure(error)
      Thread.current.threadDictionary[threadKey] = failure
      return failure.status
    }
  }

  /// The error goes out retained. As on a phone, a key's failure to authenticate is in LocalAuthentication's domain.
  static func reporting<Value>(to error: UnsafeMutablePointer<Unmanaged<CFError>?>?, _ body: () throws -> Value)
    -> Value?
  {
    do { return try body() } catch let thrown {
      let failure = Failure(thrown)
      let (domain, code) =
        failure.authenticationCode.map { (authenticationDomain, $0) } ?? (NSOSStatusErrorDomain, Int(failure.status))
      if let error {
        error.pointee = .passRetained(
          NSError(domain: domain, code: code, userInfo: [NSLocalizedDescriptionKey: failure.message]))
      }
      return nil
    }
  }

  fileprivate static var last: Failure? { Thread.current.threadDictionary[threadKey] as? Failure }
}

/// A status in words. For that of this thread's last failure, they name its cause.
public func SecCopyErrorMessageString(_ status: OSStatus, _ reserved: UnsafeMutableRawPointer?) -> CFString? {
  let last = Failure.last.flatMap { $0.status == status ? $0.message : nil }
  return NSString(string: last ?? statusMessages[status] ?? "OSStatus \(status)")
}

extension EnclaveError {
  /// Only a definite absence is `errSecItemNotFound`: programs answer that by making a new key.
  fileprivate var status: OSStatus {
    switch code {
    case .notFound: cause == .noSuchSecret ? errSecItemNotFound : errSecNotAvailable
    case .alreadyExists: errSecDuplicateItem
    case .invalidArgument: errSecParam
    case .authenticationFailed, .lockedOut: errSecAuthFailed
    case .authenticationRequired: errSecInteractionNotAllowed
    case .authenticationCancelled: errSecUserCanceled
    case .policyNotMet where cause == .outsideSocket: errSecMissingEntitlement
    case .policyNotMet: cause == .passcodeUnrecorded ? errSecNotAvailable : errSecAuthFailed
    case .unavailable, .timedOut: errSecNotAvailable
    case .verificationFailed, .malformedInput, .wrongTPM: errSecDecode
    case .inputTooLarge: errSecDataTooLarge
    case .newerFormat: errSecWrongSecVersion
    case .inputOutput: errSecIO
    default: errSecInternalComponent
    }
  }

  fileprivate var authenticationCode: Int? {
    let (failed, userCancel, passcodeNotSet, notEnrolled, lockout, notInteractive) = (-1, -2, -5, -7, -8, -1004)
    return switch code {
    case .authenticationFailed: failed
    case .authenticationCancelled: userCancel
    case .authenticationRequired: notInteractive
    case .lockedOut: lockout
    case .policyNotMet: cause == .noPasscode ? passcodeNotSet : cause == .noFingerprints ? notEnrolled : nil
    default: nil
    }
  }
}
