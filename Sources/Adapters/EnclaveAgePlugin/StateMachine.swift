// EnclaveAgePlugin: lets age encrypt to a TPM key and decrypt with it, as a plugin.

import EnclaveAge
import EnclaveCrypto
import TPMEnclave

/// What age can ask of a plugin, by the value of `--age-plugin`.
package enum StateMachine: String, CaseIterable {
  case identity = "identity-v1"
  case recipient = "recipient-v1"

  /// Holds one conversation on standard input and output. `describe` words each failure.
  package func run(mayPrompt: Bool, describe: @escaping @Sendable (EnclaveError) -> String) throws {
    let client = Client(describe: describe)
    do {
      switch self {
      case .identity: try Unwrapping(client: client, credentials: mayPrompt ? client.credentials : .none).run()
      case .recipient: try Wrapping(client: client).run()
      }
    } catch let error as EnclaveError {
      // age hides a plugin's standard error. If age is gone, the first failure is still the one to report.
      try? client.report(error, about: "internal")
      try? client.finish()
      throw error
    }
    try client.finish()
  }
}

/// The state machine `recipient-v1`, which `age -e -i` uses. It needs no TPM.
struct Wrapping {
  let client: Client

  func run() throws {
    let commands = try client.commands()
    let fileKeys = commands.filter { $0.command == "wrap-file-key" }.map(\.body)
    guard fileKeys.allSatisfy({ $0.count == FileKey.length }) else {
      throw PluginChannel.violation("a file key is not 16 bytes")
    }
    let recipients = try client.keys("recipient", in: commands, parse: Self.recipient)
    let identities = try client.keys("identity", in: commands) { try PluginIdentity(parsing: $0).publicKey }
    guard let recipients, let identities else { return }
    // No stanza may be sent unless all can be.
    let files = try fileKeys.map { fileKey in
      try (recipients + identities).map { try TaggedStanza(wrapping: fileKey, to: $0).stanza }
    }
    for (file, stanzas) in files.enumerated() {
      for stanza in stanzas {
        try client.request(
          ["recipient-stanza", String(file), stanza.type] + stanza.arguments, body: SecretBytes(stanza.body))
      }
    }
  }

  private static func recipient(_ text: String) throws -> P256PublicKey {
    guard let key = TaggedStanza.recipient(text) else {
      throw EnclaveError(
        .malformedInput, "The recipient is not a sound age1tag1 key.",
        cause: .damagedRecipient, hint: "Get it again from the key's owner.")
    }
    return key
  }
}

/// The state machine `identity-v1`.
struct Unwrapping {
  let client: Client
  let credentials: CredentialProvider

  func run() throws {
    let commands = try client.commands()
    let files = try Self.files(in: commands)
    guard let identities = try client.keys("identity", in: commands, parse: PluginIdentity.init(parsing:)) else {
      return
    }
    let context = AuthenticationContext(reason: "Decrypt a file with age", credentials: credentials)
    defer { context.invalidate() }
    for (number, stanzas) in files.sorted(by: { $0.key < $1.key }) {
      try unwrap(stanzas, of: String(number), with: identities, context: context)
    }
  }

  private static func files(in commands: [PluginChannel.Message]) throws -> [UInt: [AgeStanza]] {
    var files: [UInt: [AgeStanza]] = [:]
    for command in commands where command.command == "recipient-stanza" {
      var words = command.arguments[...]
      guard let file = words.popFirst().flatMap({ UInt($0) }), let type = words.popFirst() else {
        throw PluginChannel.violation("recipient-stanza takes a file's number and a stanza")
      }
      files[file, default: []].append(
        AgeStanza(type: type, arguments: Array(words), body: command.body.withUnsafeBytes { Array($0) }))
    }
    return files
  }

  private func unwrap(
    _ stanzas: [AgeStanza], of file: String, with identities: [PluginIdentity], context: AuthenticationContext
  ) throws {
    var tagged: [(place: String, stanza: TaggedStanza)] = []
    for (place, stanza) in stanzas.enumerated() where stanza.type == TaggedStanza.type {
      do { tagged.append((String(place), try TaggedStanza(stanza))) } catch let error as EnclaveError {
        return try client.report(error, about: "stanza", file, String(place))
      }
    }
    for (index, identity) in identities.enumerated() {
      // Only the first is tried, so that a header full of our tag costs one prompt.
      guard let match = try tagged.first(where: { try $0.stanza.isFor(identity.publicKey) }) else { continue }
      let fileKey: SecretBytes
      do {
        let peer = try match.stanza.ephemeralKey()
        guard let agreed = try agree(identity, at: index, with: peer, context: context) else { continue }
        fileKey = try match.stanza.fileKey(agreed: agreed, recipient: identity.publicKey)
      } catch let error as EnclaveError {
        return try client.report(error, about: "stanza", file, match.place)
      }
      try client.request(["file-key", file], body: fileKey)
      return
    }
  }

  /// Nil if the key cannot be used, once the user has been told why.
  private func agree(
    _ identity: PluginIdentity, at index: Int, with peer: P256PublicKey, context: AuthenticationContext
  ) throws -> P256SharedSecret? {
    do {
      return try identity.key().blocking.sharedSecret(with: peer, context: context)
    } catch let error as EnclaveError {
      // An error stops age, though its next identity may be the one for this machine, or the backup. After a wrong
      // passcode it should stop: the next key would spend another try.
      if try error.code == .authenticationFailed || !client.show(client.describe(error)) {
        try client.report(error, about: "identity", String(index))
      }
      return nil
    }
  }
}
