import EnclaveEnrollment

/// What an OTP's AES block holds. Its numbers are little-endian.
package struct OTPContents: Sendable {
  package static let privateIDLength: Int = 6

  package let privateID: SecretBytes
  /// Counts power-ups. The top bit says that caps lock was on.
  package let counter: UInt16
  package let timestamp: UInt32
  /// Counts the OTPs since the power-up.
  package let sessionUse: UInt8
  package let random: UInt16
  package let crc: UInt16

  /// What must be higher for each OTP than for the one before.
  var position: UInt32 { UInt32(counter & 0x7FFF) << 8 | UInt32(sessionUse) }
}

extension YubicoOTP {
  /// Nil if the checksum is wrong, as it nearly always is under another key.
  package func decrypted(with key: SecretBytes) throws -> OTPContents? {
    let plaintext = try BareAES.decryptBlock(block, key: key)
    return plaintext.withUnsafeBytes { bytes in
      func number<Number: FixedWidthInteger>(_ range: Range<Int>) -> Number {
        bytes[range].reversed().reduce(0) { $0 << 8 | Number($1) }
      }
      guard Self.checksum(bytes.prefix(14)) == number(14..<16) else { return nil }
      return OTPContents(
        privateID: plaintext.prefix(OTPContents.privateIDLength), counter: number(6..<8), timestamp: number(8..<11),
        sessionUse: bytes[11], random: number(12..<14), crc: number(14..<16))
    }
  }

  /// The CRC-16 of ISO 13239.
  private static func checksum(_ bytes: some Sequence<UInt8>) -> UInt16 {
    ~bytes.reduce(0xFFFF) { (crc: UInt16, byte: UInt8) in
      (0..<8).reduce(crc ^ UInt16(byte)) { crc, _ in crc & 1 == 0 ? crc >> 1 : crc >> 1 ^ 0x8408 }
    }
  }
}
