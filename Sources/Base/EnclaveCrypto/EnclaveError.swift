import FoundationEssentials

/// Every failure that this package reports, apart from Swift's own `CancellationError`.
public struct EnclaveError: Error, Sendable, Hashable {
  /// The kind of failure. Match on this; the wording of `message` may change.
  public let code: Code
  /// A sentence that names the cause. It never holds a secret.
  public let message: String
  /// What the user can do about it, in words that fit any program. Use `cause` to word a hint of your own.
  public let hint: String?
  /// The response code of the TPM or its software stack, where one of them refused.
  public let tpmCode: UInt32?
  /// Why it failed, where `code` alone does not say what would help.
  public private(set) var cause: Cause?
  /// What is known about the cause.
  public private(set) var facts: Facts = Facts()
  /// What the cause means for the larger task, such as a wallet that now needs a rescue. A hint speaks of this first.
  package private(set) var consequence: Cause?
  /// The stable name of a verifier's refusal.
  package var reason: String?

  /// Makes an error, for example to throw from a closure that this package calls.
  public init(_ code: Code, _ message: String, hint: String? = nil, tpmCode: UInt32? = nil) {
    self.code = code
    self.message = message
    self.hint = hint
    self.tpmCode = tpmCode
  }

  package init(
    _ code: Code, _ message: String, cause: Cause?, facts: Facts = Facts(), hint: String? = nil, tpmCode: UInt32? = nil
  ) {
    self.init(code, message, hint: hint, tpmCode: tpmCode)
    self.cause = cause
    self.facts = facts
  }

  /// The same failure, after words that say where it arose.
  package func prefixed(_ words: String) -> EnclaveError { reworded("\(words) \(message)", hint: hint) }

  /// The same failure, where the caller knows better what helps. With no `consequence`, front ends show `hint` as it is.
  package func leading(to consequence: Cause = .explained, hint: String) -> EnclaveError {
    var error = reworded(message, hint: hint)
    error.consequence = consequence
    return error
  }

  private func reworded(_ message: String, hint: String?) -> EnclaveError {
    var error = EnclaveError(code, message, cause: cause, facts: facts, hint: hint, tpmCode: tpmCode)
    error.consequence = consequence
    error.reason = reason
    return error
  }
}

extension EnclaveError: CustomStringConvertible, LocalizedError {
  /// The message, followed by the hint.
  public var description: String { hint.map { "\(message) \($0)" } ?? message }
  /// The message.
  public var errorDescription: String? { message }
  /// The hint.
  public var recoverySuggestion: String? { hint }
  /// The `code` of this error as an `NSError`. `CustomNSError` would take all of Foundation.
  public var _code: Int { code.number }
}

extension EnclaveError {
  /// A kind of failure. Later releases may add more.
  public struct Code: Sendable, Hashable, CustomStringConvertible {
    /// A stable name, such as `not-found`.
    public let description: String
    /// Never changes, and is never shared with another code.
    fileprivate let number: Int
    package let exitStatus: Int32

    private init(_ name: String, number: Int, exitStatus: Int32) {
      self.description = name
      self.number = number
      self.exitStatus = exitStatus
    }

    /// Lets a code be caught, as in `catch EnclaveError.Code.notFound`.
    public static func ~= (code: Code, error: any Error) -> Bool { (error as? EnclaveError)?.code == code }

    /// A signature did not verify, or a ciphertext did not decrypt.
    public static let verificationFailed: Code = Code("verification-failed", number: 1, exitStatus: 1)
    /// The call itself is wrong: a bad name, or an operation that the key is not for.
    public static let invalidArgument: Code = Code("invalid-argument", number: 2, exitStatus: 2)
    /// What was named definitely does not exist.
    public static let notFound: Code = Code("not-found", number: 3, exitStatus: 3)
    /// Something of that name exists, and was left alone.
    public static let alreadyExists: Code = Code("already-exists", number: 4, exitStatus: 4)
    /// Edits that were made apart have to be settled first.
    public static let conflict: Code = Code("conflict", number: 5, exitStatus: 4)
    /// A passcode or password was wrong, or the user was refused.
    public static let authenticationFailed: Code = Code("authentication-failed", number: 6, exitStatus: 5)
    /// A credential is needed, and there was no way to get it.
    public static let authenticationRequired: Code = Code("authentication-required", number: 7, exitStatus: 6)
    /// The user dismissed the prompt.
    public static let authenticationCancelled: Code = Code("authentication-cancelled", number: 8, exitStatus: 6)
    /// The TPM takes no more guesses for now.
    public static let lockedOut: Code = Code("locked-out", number: 9, exitStatus: 7)
    /// The TPM or a service is absent, forbidden or broken.
    public static let unavailable: Code = Code("unavailable", number: 10, exitStatus: 8)
    /// The TPM did not answer, or did not come free, in time.
    public static let timedOut: Code = Code("timed-out", number: 11, exitStatus: 8)
    /// The key belongs to another TPM, or to this one before it was cleared.
    public static let wrongTPM: Code = Code("wrong-tpm", number: 12, exitStatus: 9)
    /// Input or a stored file is damaged, or is not what it should be.
    public static let malformedInput: Code = Code("malformed-input", number: 13, exitStatus: 10)
    /// Input is past a stated limit.
    public static let inputTooLarge: Code = Code("input-too-large", number: 14, exitStatus: 10)
    /// A later release wrote this file. It was left untouched.
    public static let newerFormat: Code = Code("newer-format", number: 15, exitStatus: 10)
    /// Reading or writing failed.
    public static let inputOutput: Code = Code("input-output", number: 16, exitStatus: 11)
    /// No credential can meet the key's access control as things stand.
    public static let policyNotMet: Code = Code("policy-not-met", number: 17, exitStatus: 12)
    /// A fault in this package or in a library beneath it.
    public static let internalError: Code = Code("internal-error", number: 18, exitStatus: 70)

    /// Nil for a code of a later release.
    package init?(named name: String) {
      let all: [Code] = [
        .verificationFailed, .invalidArgument, .notFound, .alreadyExists, .conflict, .authenticationFailed,
        .authenticationRequired, .authenticationCancelled, .lockedOut, .unavailable, .timedOut, .wrongTPM,
        .malformedInput, .inputTooLarge, .newerFormat, .inputOutput, .policyNotMet, .internalError,
      ]
      guard let code = all.first(where: { $0.description == name }) else { return nil }
      self = code
    }
  }
}
