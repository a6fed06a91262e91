import FoundationEssentials
import TPMEnclave

/// A text, and the proof of which till issued it.
public struct Receipt: Codable, Sendable {
  /// What was sold.
  public var text: String
  /// The till's signature over the text, in DER.
  public var signature: Data

  /// Whether the till with this public key issued the receipt. This needs no TPM.
  public func wasIssued(by till: P256PublicKey) -> Bool {
    guard let signature = try? P256Signature(derRepresentation: signature) else { return false }
    return till.isValidSignature(signature, for: Data(text.utf8))
  }
}
