/// How an operation gets the secrets that it needs, as `LAContext` does on Apple's systems.
public final class AuthenticationContext: Sendable {
  let credentials: CredentialProvider

  /// Makes a context that takes its secrets from `credentials`.
  public init(credentials: CredentialProvider) { self.credentials = credentials }
}

/// A source of passwords.
public struct CredentialProvider: Sendable {
  let password: SecretBytes?
  let ownerPassword: SecretBytes?

  /// Secrets that are known already.
  ///
  /// - Parameters:
  ///   - password: The password of the key itself.
  ///   - ownerPassword: The TPM's owner password, needed only to store a parent key.
  public static func fixed(password: SecretBytes? = nil, ownerPassword: SecretBytes? = nil) -> CredentialProvider {
    CredentialProvider(password: password, ownerPassword: ownerPassword)
  }
}
