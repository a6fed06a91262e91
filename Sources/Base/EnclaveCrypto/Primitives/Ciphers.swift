internal import CEnclaveCrypto
import FoundationEssentials

/// RFC 8439's cipher, with no associated data. A sealed message is the ciphertext, then the tag.
package final class ChaCha20Poly1305 {
  package static let keyLength: Int = 32
  package static let nonceLength: Int = 12
  package static let tagLength: Int = 16

  private let state: OpaquePointer

  package init(key: SecretBytes) throws {
    guard let state = key.withUnsafeBytes({ enclave_chacha_new(EnclaveBytes($0)) }) else {
      throw EnclaveError.libcrypto("start ChaCha20-Poly1305")
    }
    self.state = state
  }

  deinit { enclave_chacha_free(state) }

  package func seal(_ plaintext: some ContiguousBytes, nonce: [UInt8]) throws -> [UInt8] {
    try plaintext.withUnsafeBytes { plaintext in
      var sealed = [UInt8](repeating: 0, count: plaintext.count + Self.tagLength)
      try sealed.withUnsafeMutableBytes { try seal(plaintext, nonce: nonce, into: $0) }
      return sealed
    }
  }

  /// Nil if the message is forged.
  package func open(_ sealed: some ContiguousBytes, nonce: [UInt8]) throws -> SecretBytes? {
    try sealed.withUnsafeBytes { sealed in
      var isAuthentic = false
      let plaintext = try SecretBytes(count: max(sealed.count - Self.tagLength, 0)) {
        isAuthentic = try open(sealed, nonce: nonce, into: $0)
      }
      return isAuthentic ? plaintext : nil
    }
  }

  /// Writes to the start of `output`.
  package func seal(_ plaintext: UnsafeRawBufferPointer, nonce: [UInt8], into output: UnsafeMutableRawBufferPointer)
    throws
  {
    let fits = nonce.count == Self.nonceLength && output.count >= plaintext.count + Self.tagLength
    try require(fits && enclave_chacha_seal(state, nonce, EnclaveBytes(plaintext), output.baseAddress), to: "encrypt")
  }

  /// Writes to the start of `output`. False if the message is forged, and then nothing of it is left there.
  package func open(_ sealed: UnsafeRawBufferPointer, nonce: [UInt8], into output: UnsafeMutableRawBufferPointer) throws
    -> Bool
  {
    try require(nonce.count == Self.nonceLength && output.count >= sealed.count - Self.tagLength, to: "decrypt")
    let outcome = enclave_chacha_open(state, nonce, EnclaveBytes(sealed), output.baseAddress)
    try require(outcome != .failed, to: "decrypt")
    return outcome == .authentic
  }
}

/// AES with no authentication, for other people's formats that bring their own.
package enum BareAES {
  /// CFB with a zero IV, so `key`, of 16 or 32 bytes, must encrypt nothing else.
  package static func encryptCFB(_ plaintext: [UInt8], key: SecretBytes) throws -> [UInt8] {
    var ciphertext = [UInt8](repeating: 0, count: plaintext.count)
    let isDone = key.withUnsafeBytes { key in
      plaintext.withUnsafeBytes { enclave_cfb_encrypt(EnclaveBytes(key), EnclaveBytes($0), &ciphertext) }
    }
    try require(isDone, to: "encrypt with AES")
    return ciphertext
  }

  /// CBC with PKCS#7 padding and a key of 16 bytes. Nil where the IV's length or the padding is wrong.
  package static func cbc(encrypting: Bool, _ input: SecretBytes, key: SecretBytes, iv: SecretBytes) -> SecretBytes? {
    var length = -1
    let output = SecretBytes(capacity: input.count + 16) { output in
      length = key.withUnsafeBytes { key in
        iv.withUnsafeBytes { iv in
          input.withUnsafeBytes {
            enclave_cbc(encrypting, EnclaveBytes(key), EnclaveBytes(iv), EnclaveBytes($0), output.baseAddress)
          }
        }
      }
      return max(length, 0)
    }
    return length < 0 ? nil : output
  }

  package static func decryptBlock(_ block: SecretBytes, key: SecretBytes) throws -> SecretBytes {
    try SecretBytes(count: block.count) { plaintext in
      let isDone = key.withUnsafeBytes { key in
        block.withUnsafeBytes { enclave_block_decrypt(EnclaveBytes(key), EnclaveBytes($0), plaintext.baseAddress) }
      }
      try require(isDone, to: "decrypt with AES")
    }
  }
}
