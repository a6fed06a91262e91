import EnclaveCrypto
import FoundationEssentials

/// The secret half of an ordinary age key: `AGE-SECRET-KEY-1…`.
package struct X25519Identity: AgeIdentity, Sendable {
  package static let maximumFileLength: Int = 1 << 20

  private static let format: Bech32 = Bech32(name: "age-secret-key-")
  private static let hint: String = "A key is one line: AGE-SECRET-KEY-1 and 58 more characters."

  private let key: X25519Key

  package var recipient: X25519Recipient { X25519Recipient(of: key) }

  package init() throws { key = try X25519Key() }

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
    let identities = try narrowed(file).withUnsafeBytes { text in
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

  private static func narrowed(_ file: SecretBytes) -> SecretBytes {
    file.withUnsafeBytes { bytes in
      guard let wide = WideText(markedBy: bytes) else { return file }
      let units = bytes.after(WideText.markLength)
      return SecretBytes(count: units.count / 2) { _ = wide.narrow(units, into: $0) }
    }
  }
}
