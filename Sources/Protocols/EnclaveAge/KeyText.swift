import EnclaveCrypto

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
    var rest = starts(with: Source.byteOrderMark) ? after(Source.byteOrderMark.count)[...] : self[...]
    rest = rest.drop(while: \.isWhiteSpace)
    while rest.last?.isWhiteSpace == true { rest = rest.dropLast() }
    return Self(rebasing: rest)
  }

  /// Ignores the case of the bytes. `prefix` is in lower case.
  func hasPrefix(_ prefix: String) -> Bool { starts(with: prefix.utf8) { $0.lowercased == $1 } }
}
