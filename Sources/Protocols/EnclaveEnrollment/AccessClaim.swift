import EnclaveCoding
import EnclaveCrypto
import EnclaveTPMStructures

/// What a client says guards its key: enough to work out the policy's digest, and nothing that helps to guess a secret.
package struct AccessClaim: Sendable {
  package let rules: KeyRules
  /// Nil for a key that needs nothing.
  package let policy: Policy?
  package let presence: PresenceBinding?
  private let indices: PasscodeIndices?
  private let pcrs: PCRValues?

  package init(_ rules: KeyRules, indices: PasscodeIndices?, presence: PresenceBinding?, pcrs: PCRValues?) throws {
    self.rules = rules
    self.indices = indices
    self.presence = presence
    self.pcrs = pcrs
    policy = try rules.policy(indices: indices, presence: presence, pcrs: pcrs)
  }

  package init(_ object: JSONObject) throws {
    let message = Message(object)
    guard let hasPassword = object.bool("password") else { throw Message.unusable("password") }
    let pcrs = try message.binaryIfPresent("pcrs", PCRValues.init(decoding:))
    let rules = KeyRules(
      user: try message.value("user") { name in KeyRules.User.allCases.first { $0.name == name } },
      availability: try message.value("accessible") { name in KeyRules.Availability.allCases.first { $0.name == name }
      },
      pcrs: Set(pcrs?.indices ?? []), hasPassword: hasPassword)
    try self.init(
      rules, indices: message.binaryIfPresent("indices", PasscodeIndices.init(decoding:)),
      presence: message.binaryIfPresent("presence", PresenceBinding.init(decoding:)), pcrs: pcrs)
  }

  package func json() throws -> String {
    var message = Message()
    try message.put("user", rules.user.name)
    try message.put("accessible", rules.availability.name)
    try message.put("password", json: String(rules.hasPassword))
    try message.put("indices", bytes: indices?.encoded)
    try message.put("presence", bytes: presence?.encoded)
    try message.put("pcrs", bytes: pcrs?.encoded)
    return String(decoding: message.members.text, as: UTF8.self)
  }
}
