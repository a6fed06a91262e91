/// A family of parsers that are fuzzed together. An input's first byte picks one of them.
package enum FuzzTarget: String, CaseIterable, Sendable {
  case keyFiles = "key-files"
  case publicKeys = "public-keys"
  case age, agent, vault, json, ssh, presence, otp, arguments, passkeys, lasting, imports, keychain, tpm

  package func entries() throws -> [FuzzEntry] {
    switch self {
    case .keyFiles: try KeyFileEntries().all()
    case .publicKeys: try PublicKeyEntries().all()
    case .age: try AgeEntries().all()
    case .agent: try AgentEntries().all()
    case .vault: try VaultEntries().all()
    case .json: try JSONEntries().all()
    case .ssh: try SSHEntries().all()
    case .presence: try PresenceEntries().all()
    case .otp: try OTPEntries().all()
    case .arguments: ArgumentEntries().all()
    case .passkeys: try PasskeyEntries().all()
    case .lasting: try LastingKeyEntries().all()
    case .imports: try ImportEntries().all()
    case .keychain: try KeychainEntries().all()
    case .tpm: try ReplyEntries().all()
    }
  }
}
