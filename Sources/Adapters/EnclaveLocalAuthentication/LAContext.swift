// EnclaveLocalAuthentication: Apple's LAContext, on an AuthenticationContext. It only translates.
// swift-format-ignore-file: AlwaysUseLowerCamelCase

import EnclaveKeychain
@_exported import EnclaveSecurity
import EnclaveSystem
import Foundation
import TPMEnclave

/// How the user is to be authenticated.
public enum LAPolicy: Int, Sendable {
  /// By a fingerprint.
  case deviceOwnerAuthenticationWithBiometrics = 1
  /// By the system's prompt or the passcode.
  case deviceOwnerAuthentication = 2
  /// By a watch or other companion, of which there is none.
  case deviceOwnerAuthenticationWithCompanion = 3
  /// By a fingerprint, since there is no companion.
  case deviceOwnerAuthenticationWithBiometricsOrCompanion = 4

  /// The older name of `deviceOwnerAuthenticationWithCompanion`.
  public static let deviceOwnerAuthenticationWithWatch: LAPolicy = .deviceOwnerAuthenticationWithCompanion
  /// The older name of `deviceOwnerAuthenticationWithBiometricsOrCompanion`.
  public static let deviceOwnerAuthenticationWithBiometricsOrWatch: LAPolicy =
    .deviceOwnerAuthenticationWithBiometricsOrCompanion

  fileprivate var takesFingerAlone: Bool { self != .deviceOwnerAuthentication }
  fileprivate var codeOfFault: LAError.Code { takesFingerAlone ? .biometryNotAvailable : .systemCancel }
}

/// The machine's kind of biometry.
public enum LABiometryType: Int, Sendable {
  /// It has none.
  case none = 0
  /// A fingerprint reader.
  case touchID = 1
  /// It is never given here.
  case faceID = 2
  /// It is never given here.
  case opticID = 4
}

/// A secret that an app can give a context.
public enum LACredentialType: Int, Sendable {
  /// The password of the flag `applicationPassword`.
  case applicationPassword = 0
  /// A smart card's PIN, which is refused.
  case smartCardPIN = -3
}

/// What an access control is evaluated for. All take the same here.
public enum LAAccessControlOperation: Int, Sendable {
  /// Adding an item.
  case createItem
  /// Reading an item.
  case useItem
  /// Making a key.
  case createKey
  /// Signing.
  case useKeySign
  /// Decrypting.
  case useKeyDecrypt
  /// Agreeing on a secret.
  case useKeyKeyExchange
}

/// Where a function puts an error.
public typealias NSErrorPointer = UnsafeMutablePointer<NSError?>?

/// For how many seconds an answer serves its context.
public let LATouchIDAuthenticationMaximumAllowableReuseDuration: TimeInterval = 300

/// Asks the user, and then serves the keys and items that are given it, for 5 minutes or until `invalidate()`.
open class LAContext: NSObject, @unchecked Sendable {
  private struct Settings {
    var reason: String = ""
    var fallbackTitle: String?
    var cancelTitle: String?
    var reuseDuration: TimeInterval = 0
    var allowsInteraction: Bool = true
    var password: SecretBytes?
    var isValid: Bool = true
  }

  private let settings: Monitor<Settings> = Monitor(Settings())
  private let answers: AuthenticationContext = AuthenticationContext(
    credentials: .none, reuseDuration: .seconds(LATouchIDAuthenticationMaximumAllowableReuseDuration))

  /// Makes a context that has asked nobody yet.
  public override init() { super.init() }

  /// The reason that prompts for keys and items give.
  open var localizedReason: String {
    get { settings.withLock { $0.reason } }
    set { settings.withLock { $0.reason = newValue } }
  }

  /// Whether to fail rather than ask.
  open var interactionNotAllowed: Bool {
    get { settings.withLock { !$0.allowsInteraction } }
    set { settings.withLock { $0.allowsInteraction = !newValue } }
  }

  /// It is kept, but no prompt here has such a button.
  open var localizedFallbackTitle: String? {
    get { settings.withLock { $0.fallbackTitle } }
    set { settings.withLock { $0.fallbackTitle = newValue } }
  }

  /// It is kept, but prompts have their own buttons.
  open var localizedCancelTitle: String? {
    get { settings.withLock { $0.cancelTitle } }
    set { settings.withLock { $0.cancelTitle = newValue } }
  }

  /// It is kept, but has no effect: no finger unlocks the home, so there is no such unlock to reuse.
  open var touchIDAuthenticationAllowableReuseDuration: TimeInterval {
    get { settings.withLock { $0.reuseDuration } }
    set { settings.withLock { $0.reuseDuration = newValue } }
  }

  /// `touchID` if the presence service has a reader, whether a finger is enrolled or not.
  open var biometryType: LABiometryType {
    switch try? Keychain(enclave: .ambient).blocking.enrolledPrints() {
    case .success?: .touchID
    case .failure(let error)?: error.cause == .noFingerprints ? .touchID : .none
    case nil: .none
    }
  }

  /// Bytes that change with the enrolled fingerprints. Nil if there are none.
  open var evaluatedPolicyDomainState: Data? {
    (try? Keychain(enclave: .ambient).blocking.enrolledPrints().get()).map { Data($0) }
  }

  /// Sets the password of `applicationPassword`, or with nil removes it. False for any other type.
  @discardableResult
  open func setCredential(_ credential: Data?, type: LACredentialType) -> Bool {
    guard type == .applicationPassword else { return false }
    settings.withLock { $0.password = credential.map { SecretBytes($0) } }
    answers.forgetPasswords()
    return true
  }

  /// Whether it has that secret.
  open func isCredentialSet(_ type: LACredentialType) -> Bool {
    type == .applicationPassword && settings.withLock { $0.password != nil }
  }

  /// Cancels a prompt, and forgets every answer. The context is of no more use.
  open func invalidate() {
    settings.withLock { ($0.isValid, $0.password) = (false, nil) }
    answers.invalidate()
  }

  /// Whether the user could be asked that way. It asks nobody.
  open func canEvaluatePolicy(_ policy: LAPolicy, error: NSErrorPointer) -> Bool {
    do {
      try requireEvaluable(policy, in: .ambient)
      return true
    } catch let thrown {
      error?.pointee = LAError(thrown, otherwise: policy.codeOfFault)._nsError
      return false
    }
  }

  /// Authenticates the user, and calls `reply` on another thread. The passcode also unlocks a locked home.
  open func evaluatePolicy(
    _ policy: LAPolicy, localizedReason: String, reply: @escaping @Sendable (Bool, (any Error)?) -> Void
  ) {
    // That thread would not have this task's enclave.
    let enclave = Result { try Enclave.ambient }
    Thread.detachNewThread { [self] in
      do {
        try evaluate(policy, in: enclave.get(), reason: localizedReason)
        reply(true, nil)
      } catch {
        reply(false, LAError(error, otherwise: policy.codeOfFault))
      }
    }
  }

  /// The same, for asynchronous code. It returns true or throws.
  @discardableResult
  open func evaluatePolicy(_ policy: LAPolicy, localizedReason: String) async throws -> Bool {
    try await awaiting { evaluatePolicy(policy, localizedReason: localizedReason, reply: $0) }
  }

  /// Authenticates the user as an access control's flags would. One that needs nobody succeeds at once.
  open func evaluateAccessControl(
    _ accessControl: SecAccessControl, operation: LAAccessControlOperation, localizedReason: String,
    reply: @escaping @Sendable (Bool, (any Error)?) -> Void
  ) {
    guard accessControl.rules.asksUser else { return Thread.detachNewThread { reply(true, nil) } }
    evaluatePolicy(
      accessControl.rules.takesFinger ? .deviceOwnerAuthenticationWithBiometrics : .deviceOwnerAuthentication,
      localizedReason: localizedReason,
      reply: reply)
  }

  /// The same, for asynchronous code. It returns true or throws.
  @discardableResult
  open func evaluateAccessControl(
    _ accessControl: SecAccessControl, operation: LAAccessControlOperation, localizedReason: String
  ) async throws -> Bool {
    try await awaiting {
      evaluateAccessControl(accessControl, operation: operation, localizedReason: localizedReason, reply: $0)
    }
  }

  private func awaiting(_ start: (@escaping @Sendable (Bool, (any Error)?) -> Void) -> Void) async throws -> Bool {
    try await withCheckedThrowingContinuation { continuation in
      start { isAuthenticated, error in
        continuation.resume(with: error.map { .failure($0) } ?? .success(isAuthenticated))
      }
    }
  }

  private func requireEvaluable(_ policy: LAPolicy, in enclave: Enclave) throws {
    try requireValid()
    guard policy != .deviceOwnerAuthenticationWithCompanion else {
      throw LAError(.companionNotAvailable, "A watch or other companion is not supported here.")
    }
    let keychain = Keychain(enclave: enclave).blocking
    guard try keychain.hasPasscode() else { throw LAError(.passcodeNotSet, "This home has no passcode.") }
    if policy.takesFingerAlone { _ = try keychain.enrolledPrints().get() }
  }

  private func evaluate(_ policy: LAPolicy, in enclave: Enclave, reason: String) throws {
    try requireEvaluable(policy, in: enclave)
    let context = try context(in: enclave, reason: reason, mayPrompt: isInteractionAllowed)
    do {
      try enclave.blocking.authenticateOwner(byFingerAlone: policy.takesFingerAlone, context: context)
    } catch  where !settings.withLock({ $0.isValid }) {
      throw LAError(.appCancel, "The context was invalidated.")
    }
  }

  private func requireValid() throws {
    guard !settings.withLock({ $0.isValid }) else { return }
    throw Failure(
      errSecAuthFailed, "The context has been invalidated.", authenticationCode: LAError.Code.invalidContext.rawValue)
  }
}

extension LAContext: AuthenticationSource {
  package var isInteractionAllowed: Bool { !interactionNotAllowed }

  package func context(in enclave: Enclave, reason: String?, mayPrompt: Bool) throws -> AuthenticationContext {
    try requireValid()
    let known = CredentialProvider.fixed(password: settings.withLock { $0.password })
    return answers.sharingAnswers(
      reason: reason ?? (localizedReason.isEmpty ? nil : localizedReason),
      credentials: mayPrompt ? known.or(enclave.implicitCredentials) : known)
  }
}
