import EnclaveCrypto

/// The public half of an ordinary age key: `age1…`.
package struct X25519Recipient: AgeRecipient, Hashable, Sendable {
  package static let stanzaType: String = "X25519"

  private static let format: Bech32 = Bech32(name: "age")
  private static let maximumTextLength: Int = 16 << 10
  private static let hint: String = "A recipient is age1 and 58 more characters. `age-keygen -y FILE` prints a key's."

  package let bytes: [UInt8]

  package var text: String { Self.format.text(for: bytes) }

  init(of key: X25519Key) { bytes = key.publicPoint }

  package init(bytes: [UInt8]) throws {
    // No key's point has the top bit set, and a file for one that did could never be opened.
    guard bytes.count == X25519Key.length, bytes[X25519Key.length - 1] < 0x80,
      try X25519Key().sharedSecret(with: bytes) != nil
    else { throw Self.refusal("is not a usable X25519 public key") }
    self.bytes = bytes
  }

  /// No error quotes the text, which may be a secret key given by mistake.
  package init(parsing text: String) throws {
    guard text.utf8.count <= Self.maximumTextLength else { throw Self.refusal("is far too long") }
    try self.init(bytes: SecretBytes(text).withUnsafeBytes { try Self.point(in: $0.trimmed) })
  }

  package func wrap(_ fileKey: SecretBytes) throws -> AgeStanza {
    let ephemeral = try X25519Key()
    guard let secret = try ephemeral.sharedSecret(with: bytes) else {
      throw Self.refusal("is not a usable X25519 public key")
    }
    return AgeStanza(
      type: Self.stanzaType, arguments: [StrictBase64.encode(ephemeral.publicPoint)],
      body: try FileKey.wrap(fileKey, under: wrappingKey(secret: secret, share: ephemeral.publicPoint)))
  }

  func wrappingKey(secret: SecretBytes, share: [UInt8]) throws -> SecretBytes {
    try deriveKey(from: secret, salt: share + bytes, label: "age-encryption.org/v1/X25519")
  }

  private static func point(in text: UnsafeRawBufferPointer) throws -> [UInt8] {
    guard !text.isEmpty else { throw refusal("is empty") }
    // A whole identity file has comments before its key.
    if text.indices.contains(where: { text.after($0).hasPrefix("age-secret-key-1") }) {
      throw EnclaveError(
        .malformedInput, "What was given as the recipient is \(KeyKind.identity.description).",
        hint: "`age-keygen -y FILE` prints its recipient. Remove the secret from your shell's history.")
    }
    if let kind = KeyKind(of: text), kind != .recipient { throw refusal("is \(kind.description)") }
    switch format.read(text) {
    case .key(let point): return point.withUnsafeBytes { Array($0) }
    case .typo(let fault): throw refusal("has a typo: \(fault)")
    case .somethingElse: throw refusal("is not an age recipient")
    }
  }

  private static func refusal(_ fault: String) -> EnclaveError {
    EnclaveError(.malformedInput, "The recipient \(fault).", hint: hint)
  }
}
