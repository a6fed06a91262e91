import EnclaveAge
import EnclaveCrypto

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
    guard let point = recipientFormat.bytes(in: text), let key = try? P256PublicKey(compressedRepresentation: point)
    else {
      throw EnclaveError(
        .malformedInput, "The recipient is not a sound age1tag1 key.",
        cause: .damagedRecipient, hint: "Get it again from the key's owner.")
    }
    return key
  }
}
