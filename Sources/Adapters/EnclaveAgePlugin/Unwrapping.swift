import EnclaveAge
import TPMEnclave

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
