internal import CEnclaveCrypto
import FoundationEssentials

/// An AES-256-GCM key for one message. Its nonce is zero, so every message must have a fresh salt.
package struct OneTimeKey {
  package static let tagLength: Int = 16

  private let key: SecretBytes

  /// Derives the key by HKDF-SHA256.
  package init(from secret: SecretBytes, salt: [UInt8], purpose: String) throws {
    key = try KeyDerivation.hkdf(.sha256, secret: secret, salt: salt, sharedInfo: Array(purpose.utf8), count: 32)
  }

  /// The ciphertext, then the tag.
  package func seal(_ plaintext: some ContiguousBytes, authenticating header: [UInt8]) throws -> [UInt8] {
    try lending(header, plaintext) { key, header, plaintext in
      var sealed = [UInt8](repeating: 0, count: plaintext.count + Self.tagLength)
      try require(enclave_gcm256_seal(key, header, plaintext, &sealed), to: "encrypt")
      return sealed
    }
  }

  /// Nil if the message or its header is forged.
  package func open(_ sealed: some ContiguousBytes, authenticating header: [UInt8]) throws -> SecretBytes? {
    try lending(header, sealed) { key, header, sealed in
      var outcome = EnclaveOpen.failed
      let plaintext = SecretBytes(count: max(sealed.count - Self.tagLength, 0)) {
        outcome = enclave_gcm256_open(key, header, sealed, $0.baseAddress)
      }
      try require(outcome != .failed, to: "decrypt")
      return outcome == .authentic ? plaintext : nil
    }
  }

  private func lending<Value>(
    _ header: [UInt8], _ input: some ContiguousBytes, _ body: (EnclaveBytes, EnclaveBytes, EnclaveBytes) throws -> Value
  ) throws -> Value {
    try key.withUnsafeBytes { key in
      try header.withUnsafeBytes { header in
        try input.withUnsafeBytes { try body(EnclaveBytes(key), EnclaveBytes(header), EnclaveBytes($0)) }
      }
    }
  }
}
