import EnclaveCrypto

/// One entry of a header: the file key, wrapped for one recipient.
package struct AgeStanza: Sendable, Equatable {
  package let type: String
  package let arguments: [String]
  package let body: [UInt8]

  package init(type: String, arguments: [String], body: [UInt8]) {
    (self.type, self.arguments, self.body) = (type, arguments, body)
  }
}

package protocol AgeRecipient {
  func wrap(_ fileKey: SecretBytes) throws -> AgeStanza
}

package protocol AgeIdentity {
  /// The file key, or nil if no stanza is for this identity.
  func unwrap(_ stanzas: [AgeStanza]) throws -> SecretBytes?
}

package enum FileKey {
  package static let length: Int = 16
  package static let wrappedLength: Int = length + ChaCha20Poly1305.tagLength

  // A wrapping key is used once.
  private static let nonce: [UInt8] = [UInt8](repeating: 0, count: ChaCha20Poly1305.nonceLength)

  static func wrap(_ fileKey: SecretBytes, under key: SecretBytes) throws -> [UInt8] {
    try ChaCha20Poly1305(key: key).seal(fileKey, nonce: nonce)
  }

  static func unwrap(_ body: [UInt8], under key: SecretBytes) throws -> SecretBytes? {
    try ChaCha20Poly1305(key: key).open(body, nonce: nonce)
  }
}

func deriveKey(from secret: SecretBytes, salt: [UInt8], label: String) throws -> SecretBytes {
  try KeyDerivation.hkdf(.sha256, secret: secret, salt: salt, sharedInfo: Array(label.utf8), count: 32)
}
