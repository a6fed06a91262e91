import EnclaveAge
import TPMEnclave

let recipientFormat: Bech32 = Bech32(name: "age1tag")

extension P256PublicKey {
  /// The `age1tag1…` recipient, to which age 1.3 or later encrypts with no plugin.
  ///
  /// Only a key whose usage includes `agree` can decrypt the result.
  public var ageRecipient: String { recipientFormat.text(for: Array(compressedRepresentation)) }
}

extension EnclaveKey {
  /// The text of an identity file, with which `age -d -i FILE` decrypts through `age-plugin-enclave`.
  ///
  /// It holds the key's `dataRepresentation`, so it works even after the key is deleted from its store. Making it needs
  /// no TPM. A key that only signs is refused with `invalidArgument`.
  public func ageIdentity() throws -> String {
    try require(.agree)
    return """
      # key: \(description)
      # recipient: \(publicKey.ageRecipient)
      \(try PluginIdentity(self).text())

      """
  }
}

// The causes for which a front end may have a hint of its own.
extension EnclaveError.Cause {
  package static let damagedIdentity: Self = Self("damaged-identity")
  package static let damagedRecipient: Self = Self("damaged-recipient")
  package static let ageCannotAsk: Self = Self("age-cannot-ask")
}
