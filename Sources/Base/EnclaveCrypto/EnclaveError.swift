import FoundationEssentials

/// Every failure that this package reports, apart from Swift's own `CancellationError`.
public struct EnclaveError: Error, Sendable, Hashable {
  /// The kind of failure. Match on this; the wording of `message` may change.
  public let code: Code
  /// A sentence that names the cause. It never holds a secret.
  public let message: String
  /// What the user can do about it.
  public let hint: String?
  /// The response code of the TPM or its software stack, where one of them refused.
  public let tpmCode: UInt32?
  /// The stable name of a verifier's refusal.
  package var reason: String?

  /// Makes an error, for example to throw from a closure that this package calls.
  public init(_ code: Code, _ message: String, hint: String? = nil, tpmCode: UInt32? = nil) {
    self.code = code
    self.message = message
    self.hint = hint
    self.tpmCode = tpmCode
  }
}

extension EnclaveError: CustomStringConvertible, LocalizedError {
  /// The message, followed by the hint.
  public var description: String { hint.map { "\(message) \($0)" } ?? message }
  /// The message.
  public var errorDescription: String? { message }
  /// The hint.
  public var recoverySuggestion: String? { hint }
}

extension EnclaveError {
  /// A kind of failure. Later releases may add more.
  public struct Code: Sendable, Hashable, CustomStringConvertible {
    /// A stable name, such as `not-found`.
    public let description: String
    package let exitStatus: Int32

    private init(_ name: String, exitStatus: Int32) {
      self.description = name
      self.exitStatus = exitStatus
    }

    /// A signature did not verify, or a ciphertext did not decrypt.
    public static let verificationFailed: Code = Code("verification-failed", exitStatus: 1)
    /// The call itself is wrong: a bad name, or an operation that the key is not for.
    public static let invalidArgument: Code = Code("invalid-argument", exitStatus: 2)
    /// What was named definitely does not exist.
    public static let notFound: Code = Code("not-found", exitStatus: 3)
    /// Something of that name exists, and was left alone.
    public static let alreadyExists: Code = Code("already-exists", exitStatus: 4)
    /// Edits that were made apart have to be settled first.
    public static let conflict: Code = Code("conflict", exitStatus: 4)
    /// A passcode or password was wrong, or the user was refused.
    public static let authenticationFailed: Code = Code("authentication-failed", exitStatus: 5)
    /// A credential is needed, and there was no way to get it.
    public static let authenticationRequired: Code = Code("authentication-required", exitStatus: 6)
    /// The user dismissed the prompt.
    public static let authenticationCancelled: Code = Code("authentication-cancelled", exitStatus: 6)
    /// The TPM takes no more guesses for now.
    public static let lockedOut: Code = Code("locked-out", exitStatus: 7)
    /// The TPM or a service is absent, forbidden or broken.
    public static let unavailable: Code = Code("unavailable", exitStatus: 8)
    /// The TPM did not answer, or did not come free, in time.
    public static let timedOut: Code = Code("timed-out", exitStatus: 8)
    /// The key belongs to another TPM, or to this one before it was cleared.
    public static let wrongTPM: Code = Code("wrong-tpm", exitStatus: 9)
    /// Input or a stored file is damaged, or is not what it should be.
    public static let malformedInput: Code = Code("malformed-input", exitStatus: 10)
    /// Input is past a stated limit.
    public static let inputTooLarge: Code = Code("input-too-large", exitStatus: 10)
    /// A later release wrote this file. It was left untouched.
    public static let newerFormat: Code = Code("newer-format", exitStatus: 10)
    /// Reading or writing failed.
    public static let inputOutput: Code = Code("input-output", exitStatus: 11)
    /// No credential can meet the key's access control as things stand.
    public static let policyNotMet: Code = Code("policy-not-met", exitStatus: 12)
    /// A fault in this package or in a library beneath it.
    public static let internalError: Code = Code("internal-error", exitStatus: 70)
  }
}
