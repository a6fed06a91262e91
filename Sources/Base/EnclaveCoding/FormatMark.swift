/// What tells each of our formats from other files. A format's own reader and writer take it from here, and so does
/// the guard against overwriting, which lies beneath them all.
package enum FormatMark {
  /// The type of a wallet's age stanza, less its version.
  package static let walletStanza: String = "enclave-ecies-v"
  /// The label that starts each kind of a vault's files.
  package static let vaultRecord: String = "enclave-vault-record"
  package static let vaultRevision: String = "enclave-vault-revision"
  package static let rememberedVault: String = "enclave-vault-remembered"
  /// What the plaintext of a keychain's export starts with.
  package static let keychainExport: String = "enclave-keychain\0"
  /// The PEM labels of a home's records.
  package static let passcodeRecord: String = "ENCLAVE PASSCODE"
  package static let attestationKey: String = "ENCLAVE ATTESTATION KEY"
  /// The age plugin's name, Bech32's separator, and the first digit of the record's version.
  package static let pluginIdentity: String = "AGE-PLUGIN-ENCLAVE-1Q"
  /// SQLite's `application_id` for each of our databases.
  package static let keychain: Int32 = 0x456E_634B
  package static let registry: Int32 = 0x456E_5267
}
