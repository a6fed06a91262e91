import EnclaveSystem
import FoundationEssentials

/// A password backup from the VivoPay app: a 12-byte nonce, then ChaCha20-Poly1305 and its tag.
///
/// Its key is an unsalted, unstretched hash of the password, so we read this format and never write it.
struct VivoPayBackup {
  private static let maximumLength: Int = 16 << 20

  /// The file has no header to say how it was saved, so each reading is tried, and the tag decides.
  private let readings: [[UInt8]]

  init(_ file: FileDescriptor) throws {
    let input = try file.readToEnd(limit: Self.maximumLength, hint: "VivoPay's backups hold a few words.")
    guard !input.starts(with: "age-encryption.org/".utf8) else {
      throw EnclaveError(
        .malformedInput, "It is an age file, not one of VivoPay's.", cause: .notAVivoPayBackup,
        hint: "Restore it as an ordinary backup.")
    }
    readings = input.ordinaryReadings.filter { $0.count >= ChaCha20Poly1305.nonceLength + ChaCha20Poly1305.tagLength }
    guard !readings.isEmpty else { throw EnclaveError(.malformedInput, "It is too short to be a VivoPay backup.") }
  }

  func open(password: SecretBytes) throws -> SecretBytes? {
    var digest = try password.withUnsafeBytes { try HashAlgorithm.sha256.hash($0) }
    defer { digest.withUnsafeMutableBytes(SecretBytes.wipe) }
    // The key is the first 32 hex digits themselves, as ASCII.
    var digits = digest.withUnsafeBytes { TextEncoding.hex.encode($0.prefix(16)) }
    defer { digits.withUnsafeMutableBytes(SecretBytes.wipe) }
    let cipher = try ChaCha20Poly1305(key: SecretBytes(digits))
    for bytes in readings {
      let nonce = Array(bytes.prefix(ChaCha20Poly1305.nonceLength))
      if let contents = try cipher.open(bytes.dropFirst(nonce.count), nonce: nonce) { return contents }
    }
    return nil
  }
}
