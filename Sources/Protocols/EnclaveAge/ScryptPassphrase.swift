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

extension ScryptPassphrase {
  /// Refuses a password that could not be given again.
  package static func forWriting(_ password: SecretBytes) throws -> ScryptPassphrase {
    guard !password.isEmpty else {
      throw EnclaveError(.malformedInput, "The backup's password is empty.", hint: "It is all that protects a backup.")
    }
    guard !password.withUnsafeBytes({ $0.contains { $0 == 0x0A || $0 == 0x0D } }) else {
      throw EnclaveError(
        .malformedInput, "The backup's password has a line break in it, so it could never be typed at a prompt.",
        hint: "Keep it on one line, with no blank lines after it.")
    }
    return ScryptPassphrase(password)
  }
}

extension SecretBytes {
  /// Files are written under a password's own bytes, as age does. One that was saved with white space around it, or
  /// typed in another Unicode form, gets a second try in its usual form.
  package func opening(_ file: String, _ open: (SecretBytes) throws -> SecretBytes?) throws -> SecretBytes {
    if let opened = try open(self) { return opened }
    let usual = withUnsafeBytes { bytes in
      let end = bytes.lastIndex { $0 > 0x20 }.map { $0 + 1 } ?? 0
      return SecretBytes(UnsafeRawBufferPointer(rebasing: bytes.prefix(end).drop { $0 <= 0x20 }))
    }.normalizedToNFC()
    if usual != self, !usual.isEmpty, let opened = try open(usual) { return opened }
    throw EnclaveError(
      .authenticationFailed, "The password of \(file) is wrong.",
      hint: "If you are sure of it, the file is damaged: try another copy.")
  }
}
