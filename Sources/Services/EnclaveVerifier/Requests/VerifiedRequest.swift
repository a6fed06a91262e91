import FoundationEssentials

/// A signed request that has been accepted, and will not be again.
public struct VerifiedRequest: Sendable {
  /// What was signed.
  public let payload: Data
  /// The key that signed it, and its account.
  public let enrollment: Enrollment
  /// The client's unique name for it.
  public let id: String
  /// When it was signed, by the client's clock.
  public let signed: Date
  /// Whether it carried a fresh OTP of the same account.
  public let hasOTP: Bool
}
