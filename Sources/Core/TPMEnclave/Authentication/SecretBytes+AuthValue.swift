extension SecretBytes {
  /// The authValue for a passcode or password. Nothing outside the TPM can check a guess, so stretching would only
  /// add delay.
  func authValue(salt: [UInt8]) throws -> SecretBytes {
    try KeyDerivation.hmac(.sha256, key: SecretBytes(salt), message: withoutLineEnds.normalizedToNFC()).endingInNonZero
  }

  static func randomAuthValue() throws -> SecretBytes { try random(count: 32).endingInNonZero }

  /// A line end cannot be typed at a prompt, so a stray one in a file must not become part of a secret.
  package var withoutLineEnds: SecretBytes {
    prefix(withUnsafeBytes { bytes in bytes.lastIndex { $0 != 0x0A && $0 != 0x0D }.map { $0 + 1 } ?? 0 })
  }

  /// A TPM strips trailing zeros from an authValue.
  private var endingInNonZero: SecretBytes {
    SecretBytes(count: count) { copy in
      withUnsafeBytes { copy.copyMemory(from: $0) }
      if copy.last == 0 { copy[copy.count - 1] = 1 }
    }
  }
}
