/// What the TPM demands before it uses a key. It is fixed when the key is made.
public struct AccessControl: Hashable, Sendable {
  /// No prompt: whoever has the key and can reach its TPM may use it.
  public static let privateKeyUsage: AccessControl = AccessControl()

  package var summary: String { "nothing" }
  package var requirements: [String] { ["none"] }
}
