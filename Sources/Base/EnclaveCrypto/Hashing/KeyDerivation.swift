internal import CEnclaveCrypto
import FoundationEssentials

package enum KeyDerivation {
  /// X9.63 itself allows gigabytes, which no key needs.
  package static let maximumX963Length: Int = 1 << 20
  /// As much as libcrypto's HKDF is documented to take.
  package static let maximumHKDFInfoLength: Int = 1024

  package static func hmac(_ hash: HashAlgorithm, key: SecretBytes, message: some ContiguousBytes) throws -> SecretBytes
  {
    try output(count: hash.digestLength, from: key) { key, output in
      message.withUnsafeBytes { enclave_hmac(hash.identifier, key, EnclaveBytes($0), output.baseAddress, output.count) }
    }
  }

  /// The KDF of ANSI X9.63 (SEC 1, 3.6.1).
  package static func x963(
    _ hash: HashAlgorithm, secret: SecretBytes, sharedInfo: some DataProtocol, count: Int
  ) throws -> SecretBytes {
    try check(count, isAtMost: maximumX963Length, for: "The X9.63 KDF")
    return try output(count: count, from: secret) { secret, output in
      sharedInfo.withContiguousBytes {
        enclave_x963(hash.identifier, secret, EnclaveBytes($0), output.baseAddress, output.count)
      }
    }
  }

  /// HKDF (RFC 5869): extract, then expand.
  package static func hkdf(
    _ hash: HashAlgorithm, secret: SecretBytes, salt: some DataProtocol, sharedInfo: some DataProtocol, count: Int
  ) throws -> SecretBytes {
    try check(count, isAtMost: 255 * hash.digestLength, for: "HKDF with \(hash.description)")
    guard sharedInfo.count <= maximumHKDFInfoLength else {
      throw EnclaveError(
        .invalidArgument, "HKDF takes at most \(maximumHKDFInfoLength) bytes of shared info, not \(sharedInfo.count).",
        hint: "Hash the info first, on both sides.")
    }
    return try output(count: count, from: secret) { secret, output in
      salt.withContiguousBytes { salt in
        sharedInfo.withContiguousBytes {
          enclave_hkdf(hash.identifier, secret, EnclaveBytes(salt), EnclaveBytes($0), output.baseAddress, output.count)
        }
      }
    }
  }

  /// SP 800-108 in counter mode with HMAC, which is a TPM's KDFa. It puts a zero byte after the label.
  package static func counterMode(_ hash: HashAlgorithm, key: SecretBytes, label: String, context: [UInt8], count: Int)
    throws -> SecretBytes
  {
    try output(count: count, from: key) { key, output in
      Array(label.utf8).withUnsafeBytes { label in
        context.withUnsafeBytes {
          enclave_counter_kdf(
            hash.identifier, key, EnclaveBytes(label), EnclaveBytes($0), output.baseAddress, output.count)
        }
      }
    }
  }

  /// The one-step KDF of SP 800-56C, which is a TPM's KDFe.
  package static func oneStep(_ hash: HashAlgorithm, secret: SecretBytes, info: [UInt8], count: Int) throws
    -> SecretBytes
  {
    try output(count: count, from: secret) { secret, output in
      info.withUnsafeBytes {
        enclave_one_step_kdf(hash.identifier, secret, EnclaveBytes($0), output.baseAddress, output.count)
      }
    }
  }

  /// scrypt (RFC 7914) with N = 2^`workFactor`, r = 8 and p = 1, which takes N KiB of memory.
  package static func scrypt(password: SecretBytes, salt: [UInt8], workFactor: Int, count: Int) throws -> SecretBytes {
    var outcome = EnclaveScrypt.failed
    let key = try output(count: count, from: password) { password, output in
      outcome = salt.withUnsafeBytes {
        enclave_scrypt(password, EnclaveBytes($0), 1 << workFactor, output.baseAddress, output.count)
      }
      return outcome != .failed
    }
    guard outcome == .done else {
      throw EnclaveError(
        .unavailable, "The password needs \(max(1 << (workFactor - 10), 1)) MiB of memory, and the system refused it.",
        hint: "Free some memory, raise this process's limit, or use a larger machine.")
    }
    return key
  }

  private static func check(_ count: Int, isAtMost limit: Int, for function: String) throws {
    guard (1...limit).contains(count) else {
      throw EnclaveError(
        .invalidArgument, "\(function) derives from 1 to \(limit) bytes, not \(count).",
        hint: "The length is in bytes: a 256-bit key is 32.")
    }
  }

  private static func output(
    count: Int, from secret: SecretBytes, derive: (EnclaveBytes, UnsafeMutableRawBufferPointer) -> Bool
  ) throws -> SecretBytes {
    try SecretBytes(count: count) { output in
      try require(secret.withUnsafeBytes { derive(EnclaveBytes($0), output) }, to: "derive a key")
    }
  }
}
