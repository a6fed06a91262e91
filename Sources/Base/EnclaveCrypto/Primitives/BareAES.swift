internal import CEnclaveCrypto

/// AES-128 with no authentication, for other people's formats that bring their own.
package enum BareAES {
  /// CFB with a zero IV, so `key` must encrypt nothing else.
  package static func encryptCFB(_ plaintext: [UInt8], key: SecretBytes) throws -> [UInt8] {
    var ciphertext = [UInt8](repeating: 0, count: plaintext.count)
    let isDone = key.withUnsafeBytes { key in
      plaintext.withUnsafeBytes { enclave_cfb_encrypt(EnclaveBytes(key), EnclaveBytes($0), &ciphertext) }
    }
    try require(isDone, to: "encrypt with AES")
    return ciphertext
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
