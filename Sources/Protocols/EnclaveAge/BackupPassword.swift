import EnclaveCrypto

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
