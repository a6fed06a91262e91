import EnclaveCrypto
import FoundationEssentials

/// The secret half of an ordinary age key: `AGE-SECRET-KEY-1…`.
package struct X25519Identity: AgeIdentity, Sendable {
  package static let maximumFileLength: Int = 1 << 20

  private static let formatName: String = "age-secret-key-"
  /// How a key starts in its file: Bech32's name and separator.
  package static let prefix: String = formatName.uppercased() + "1"
  private static let format: Bech32 = Bech32(name: formatName)
  private static let hint: String = "A key is one line: AGE-SECRET-KEY-1 and 58 more characters."

  private let key: X25519Key

  package var recipient: X25519Recipient { X25519Recipient(of: key) }

  package init() throws { key = try X25519Key() }

  package init(scalar: SecretBytes) throws { key = try X25519Key(scalar: scalar) }

  private init(line: UnsafeRawBufferPointer, number: Int) throws {
    let refusal = { EnclaveError(.malformedInput, "Line \(number) of the key file \($0 as String).", hint: Self.hint) }
    if let kind = KeyKind(of: line), kind != .identity { throw refusal("is \(kind.description)") }
    switch Self.format.read(line) {
    case .key(let scalar): key = try X25519Key(scalar: scalar)
    case .typo(let fault): throw refusal("has a typo: \(fault)")
    case .somethingElse: throw refusal("is not an age secret key")
    }
  }

  /// The keys in an identity file, of which there is at least one. No error quotes the file.
  package static func all(in file: SecretBytes) throws -> [X25519Identity] {
    guard file.count <= maximumFileLength else {
      throw EnclaveError.pastLimit("The key file is larger than the limit of 1 MiB.")
    }
    let identities = try file.asUTF8().text.withUnsafeBytes { text in
      try text.split(separator: text.contains(0x0a) ? 0x0a : 0x0d, omittingEmptySubsequences: false).enumerated()
        .compactMap { index, line in
          let line = UnsafeRawBufferPointer(rebasing: line).trimmed
          // age-keygen prints "Public key:" on standard error, which is often saved along with the rest.
          let isComment = line.isEmpty || line.hasPrefix("#") || line.hasPrefix("public key:")
          return isComment ? nil : try X25519Identity(line: line, number: index + 1)
        }
    }
    guard !identities.isEmpty else { throw EnclaveError(.malformedInput, "The key file holds no key.", hint: hint) }
    return identities
  }

  /// An identity file. It does not name the recipient: whoever knows that can write a file that this key opens.
  package func fileContents() -> SecretBytes {
    SecretBytes("# created: \(Date().formatted(.iso8601))\n") + Self.format.encode(key.scalar, uppercase: true)
      + SecretBytes("\n")
  }

  package func unwrap(_ stanzas: [AgeStanza]) throws -> SecretBytes? {
    for stanza in stanzas where stanza.type == X25519Recipient.stanzaType {
      guard stanza.arguments.count == 1, let share = StrictBase64.decode(Array(stanza.arguments[0].utf8)),
        share.count == X25519Key.length, stanza.body.count == FileKey.wrappedLength
      else { throw EnclaveError.badHeader("an X25519 stanza is malformed") }
      guard let secret = try key.sharedSecret(with: share) else {
        throw EnclaveError.badHeader("an X25519 stanza holds a point of low order")
      }
      let wrappingKey = try recipient.wrappingKey(secret: secret, share: share)
      if let fileKey = try FileKey.unwrap(stanza.body, under: wrappingKey) { return fileKey }
    }
    return nil
  }

}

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
    guard KeyKind(of: text) != .plugin else {
      throw EnclaveError(
        .malformedInput, "The recipient is \(KeyKind.plugin.description).",
        hint: "Have the plugin give it in the age1tag1 form.")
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

/// What users offer in place of an X25519 key.
enum KeyKind {
  case identity
  case recipient
  case postQuantum
  case plugin
  case ssh
  case encryptedFile

  private static let prefixes: [(String, KeyKind)] = [
    ("age-secret-key-pq-", .postQuantum), ("age-secret-key-", .identity), ("age-plugin-", .plugin),
    ("ssh-", .ssh), ("ecdsa-sha2-", .ssh), ("sk-ssh-", .ssh), ("sk-ecdsa-", .ssh), ("-----begin openssh", .ssh),
    ("-----begin rsa", .ssh), (Header.family, .encryptedFile), ("-----begin age", .encryptedFile),
  ]

  init?(of text: UnsafeRawBufferPointer) {
    if let match = Self.prefixes.first(where: { text.hasPrefix($0.0) }) {
      self = match.1
    } else if !text.hasPrefix("age1") {
      return nil
    } else if text.after(4).contains(UInt8(ascii: "1")), Bech32.isValid(text) {
      // Without a sound checksum, a second separator is more likely a mistyped L.
      self = text.hasPrefix("age1pq1") || text.hasPrefix("age1tagpq1") ? .postQuantum : .plugin
    } else {
      self = .recipient
    }
  }

  var description: String {
    switch self {
    case .identity: "a secret key, not a recipient"
    case .recipient: "a recipient, which is public and opens nothing"
    case .postQuantum: "a post-quantum key, which is not supported"
    case .plugin: "a key for an age plugin, which is not supported"
    case .ssh: "an SSH key, which is not supported"
    case .encryptedFile: "the start of an encrypted age file, not a key"
    }
  }
}

extension UnsafeRawBufferPointer {
  /// Without a byte-order mark, or white space at either end.
  var trimmed: Self {
    var rest = withoutUTF8Mark.drop(while: \.isWhiteSpace)
    while rest.last?.isWhiteSpace == true { rest = rest.dropLast() }
    return Self(rebasing: rest)
  }

  /// Ignores the case of the bytes. `prefix` is in lower case.
  func hasPrefix(_ prefix: String) -> Bool { starts(with: prefix.utf8) { $0.lowercased == $1 } }
}
