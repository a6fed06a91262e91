import EnclavePrompt
import EnclaveSystem

/// What an operation needs from its user.
public struct CredentialRequest: Sendable {
  /// A kind of secret. Later releases may add more.
  public struct Kind: Hashable, Sendable, CustomStringConvertible {
    /// What to call it in a sentence, such as "owner password".
    public let description: String

    private init(_ description: String) { self.description = description }

    /// The passcode that all of a home's keys share.
    public static let passcode: Kind = Kind("passcode")
    /// The password of one key.
    public static let password: Kind = Kind("password")
    /// The TPM's owner password.
    public static let ownerPassword: Kind = Kind("owner password")
    /// The TPM's lockout password.
    public static let lockoutPassword: Kind = Kind("lockout password")
    /// The TPM's endorsement password.
    public static let endorsementPassword: Kind = Kind("endorsement password")
    /// A vault's passphrase.
    public static let passphrase: Kind = Kind("passphrase")

    package static let backupPassword: Kind = Kind("backup password")
    package static let recoveryKey: Kind = Kind("recovery key")
    package static let otp: Kind = Kind("one-time password")
    package static let value: Kind = Kind("secret")
  }

  /// Which secret is wanted.
  public let kind: Kind
  /// Whether the user is choosing the secret now. A prompt should then have it typed twice.
  public let isNew: Bool
  /// Sentences to show, such as `The key "backup" needs the passcode.`
  public let message: String
  /// The reason that the `AuthenticationContext` was given, as it was given.
  public let reason: String?
  /// The name of the key, if the request is for a key that has one.
  public let keyName: String?
  /// Whether a new secret takes the place of one that the same operation also asks for.
  package let replacesOld: Bool

  package init(
    _ kind: Kind, isNew: Bool = false, replacesOld: Bool = false, message: String, reason: String? = nil,
    keyName: String? = nil
  ) {
    self.kind = kind
    self.isNew = isNew
    self.replacesOld = replacesOld
    self.message = message
    self.reason = reason
    self.keyName = keyName
  }

  var prompt: SecretPrompt { SecretPrompt(noun: kind.description, isNew: isNew, message: message, reason: reason) }
}
