internal import CEnclaveCrypto
import FoundationEssentials

/// A well-formed ECIES message: an ephemeral key, the ciphertext and a tag.
package struct ECIESMessage: Sendable {
  package static let maximumPlaintextLength: Int = 256 << 20
  /// Room for the largest message in hex, with CRLF after every 32 digits.
  package static let maximumEncodedLength: Int = maximumLength * 2 / 32 * 34 + 4096

  static let tagLength: Int = 16
  static let overhead: Int = P256PublicKey.pointLength + tagLength
  private static let maximumLength: Int = maximumPlaintextLength + overhead

  package let ephemeralKey: P256PublicKey
  /// The ciphertext and the tag. It shares the memory of the input.
  private let sealed: Data

  package init(_ binary: Data) throws {
    guard binary.count <= Self.maximumLength else { throw Self.tooLarge }
    guard !binary.isEmpty else { throw Self.malformed("The ciphertext is empty.") }
    guard binary.first == 0x04 else {
      throw Self.malformed("The input is not an ECIES ciphertext: it does not start with a P-256 point.")
    }
    guard binary.count >= Self.overhead else {
      throw Self.malformed("The ciphertext is cut short: it has \(binary.count) of at least \(Self.overhead) bytes.")
    }
    do {
      ephemeralKey = try P256PublicKey(x963Representation: binary.prefix(P256PublicKey.pointLength))
    } catch let error as EnclaveError where error.code == .malformedInput {
      throw Self.malformed("The ciphertext's ephemeral key is not a point on the P-256 curve.")
    }
    sealed = binary.dropFirst(P256PublicKey.pointLength)
  }

  /// Reads a message as it is, or in hex, base64 or base64url.
  package init(parsing input: Data) throws {
    // No text starts with this byte, and every binary message does.
    guard input.first != 0x04 else {
      try self.init(input)
      return
    }
    guard input.count <= Self.maximumEncodedLength else { throw Self.tooLarge }
    let text = InputText(input)
    for alphabet in [InputText.Alphabet.hex, .base64] {
      switch try text.decode(as: alphabet, limit: Self.maximumLength) {
      case .bytes(let binary):
        try self.init(binary)
        return
      case .tooLong: throw Self.tooLarge
      case .invalid: continue
      }
    }
    throw Self.malformed("The input is not an ECIES ciphertext in binary, hex or base64.")
  }

  /// Decrypts with the ECDH result for `ephemeralKey`. With no algorithm, it uses whichever one's tag fits.
  package func open(with secret: P256SharedSecret, algorithm: ECIESAlgorithm?) throws -> Data {
    let plaintext = try Data(reserving: plaintextLength) {
      try decrypt(into: $0, with: secret, algorithm: algorithm) ? plaintextLength : nil
    }
    guard let plaintext else { throw Self.notAuthentic(under: algorithm) }
    return plaintext
  }

  /// As `open`, into memory that is wiped.
  package func openSecret(with secret: P256SharedSecret, algorithm: ECIESAlgorithm?) throws -> SecretBytes {
    try SecretBytes(reserving: plaintextLength) {
      guard try decrypt(into: $0.baseAddress, with: secret, algorithm: algorithm) else {
        throw Self.notAuthentic(under: algorithm)
      }
    }
  }

  private var plaintextLength: Int { sealed.count - Self.tagLength }

  /// Whether the message was authentic.
  private func decrypt(
    into plaintext: UnsafeMutableRawPointer?, with secret: P256SharedSecret, algorithm: ECIESAlgorithm?
  ) throws -> Bool {
    for candidate in algorithm.map({ [$0] }) ?? ECIESAlgorithm.constructions {
      let outcome = try candidate.keyAndIV(from: secret, ephemeralKey: ephemeralKey).withUnsafeBytes { key in
        sealed.withUnsafeBytes { enclave_gcm_open(EnclaveBytes(key), EnclaveBytes($0), plaintext) }
      }
      try require(outcome != .failed, to: "decrypt")
      if outcome == .authentic { return true }
    }
    return false
  }

  private static func notAuthentic(under algorithm: ECIESAlgorithm?) -> EnclaveError {
    EnclaveError(
      .verificationFailed, "The ciphertext did not decrypt: it was changed or cut short, or it is for another key.",
      hint: algorithm.map { "If the sender did not use \($0.description), name no algorithm and all are tried." }
        ?? "Check that the sender has this key's public key, and that the whole message arrived.")
  }

  /// The refusal of a plaintext or a ciphertext that is past the limit.
  package static let tooLarge: EnclaveError = EnclaveError(
    .inputTooLarge, "The input is too large: ECIES is a single message, and takes at most 256 MiB of plaintext.",
    hint: "Larger data belongs in a wallet, which is encrypted in pieces.")

  private static func malformed(_ message: String) -> EnclaveError {
    EnclaveError(
      .malformedInput, message, hint: "Check that the whole message arrived, and that it was made for a P-256 key.")
  }
}

extension P256PublicKey {
  /// Encrypts up to 256 MiB as Apple's `SecKeyCreateEncryptedData` does. The result is 81 bytes longer.
  ///
  /// Anyone with this key can do the same, so a ciphertext says nothing of who made it.
  public func encrypt(_ plaintext: some DataProtocol, algorithm: ECIESAlgorithm = .default) throws -> Data {
    guard plaintext.count <= ECIESMessage.maximumPlaintextLength else { throw ECIESMessage.tooLarge }
    let ephemeral = try SoftwareP256Key()
    let keyAndIV = try algorithm.keyAndIV(from: ephemeral.sharedSecret(with: self), ephemeralKey: ephemeral.publicKey)
    let count = plaintext.count + ECIESMessage.overhead
    let message = try Data(reserving: count) { message in
      message.initialize(from: ephemeral.publicKey.point, count: Self.pointLength)
      let isSealed = keyAndIV.withUnsafeBytes { key in
        plaintext.withContiguousBytes {
          enclave_gcm_seal(EnclaveBytes(key), EnclaveBytes($0), message + Self.pointLength)
        }
      }
      return isSealed ? count : nil
    }
    guard let message else { throw EnclaveError.libcrypto("encrypt") }
    return message
  }
}
