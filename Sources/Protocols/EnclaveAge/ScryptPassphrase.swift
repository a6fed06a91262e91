import EnclaveCrypto

/// A password, as both recipient and identity.
package struct ScryptPassphrase: AgeRecipient, AgeIdentity, Sendable {
  package static let stanzaType: String = "scrypt"
  /// It takes 4 GiB of memory.
  package static let maximumWorkFactor: Int = 22

  private static let saltLength: Int = 16

  private let password: SecretBytes
  private let workFactor: Int

  /// The work factor, the base-two logarithm of scrypt's N, is for wrapping. A stanza names its own.
  package init(_ password: SecretBytes, workFactor: Int = 18) {
    (self.password, self.workFactor) = (password, workFactor)
  }

  package func wrap(_ fileKey: SecretBytes) throws -> AgeStanza {
    guard !password.isEmpty else {
      throw EnclaveError(
        .invalidArgument, "The password is empty.", hint: "Choose a long one, such as six random words.")
    }
    guard (1...Self.maximumWorkFactor).contains(workFactor) else {
      throw EnclaveError(.invalidArgument, "The work factor must be from 1 to \(Self.maximumWorkFactor).")
    }
    let salt = try randomBytes(count: Self.saltLength)
    return AgeStanza(
      type: Self.stanzaType, arguments: [StrictBase64.encode(salt), String(workFactor)],
      body: try FileKey.wrap(fileKey, under: key(salt: salt, workFactor: workFactor)))
  }

  package func unwrap(_ stanzas: [AgeStanza]) throws -> SecretBytes? {
    guard let stanza = stanzas.first(where: { $0.type == Self.stanzaType }) else { return nil }
    guard stanza.arguments.count == 2, let salt = StrictBase64.decode(Array(stanza.arguments[0].utf8)),
      salt.count == Self.saltLength, stanza.body.count == FileKey.wrappedLength,
      let workFactor = Int(stanza.arguments[1]), workFactor > 0, String(workFactor) == stanza.arguments[1]
    else { throw EnclaveError.badHeader("the scrypt stanza is malformed") }
    guard workFactor <= Self.maximumWorkFactor else {
      throw EnclaveError(
        .inputTooLarge, "Its scrypt work factor is \(workFactor), above the limit of \(Self.maximumWorkFactor).",
        hint: "That would take 8 GiB of memory or more. The file may be damaged: try another copy.")
    }
    return try FileKey.unwrap(stanza.body, under: key(salt: salt, workFactor: workFactor))
  }

  private func key(salt: [UInt8], workFactor: Int) throws -> SecretBytes {
    try KeyDerivation.scrypt(
      password: password, salt: Array("age-encryption.org/v1/scrypt".utf8) + salt, workFactor: workFactor,
      count: ChaCha20Poly1305.keyLength)
  }
}
