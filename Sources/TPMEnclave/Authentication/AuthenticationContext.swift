/// How an operation gets the secrets that it needs, as `LAContext` does on Apple's systems.
public final class AuthenticationContext: Sendable {
  let credentials: CredentialProvider

  /// Makes a context that takes its secrets from `credentials`.
  public init(credentials: CredentialProvider) { self.credentials = credentials }
}
