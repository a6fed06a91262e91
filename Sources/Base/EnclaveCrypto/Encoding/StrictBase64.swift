internal import CEnclaveCrypto

/// Base64 for formats that allow one spelling of each value, where `InputText` would forgive too much.
package enum StrictBase64 {
  package static let lineDigits: Int = 64
  package static let lineBytes: Int = 48

  /// Without padding.
  package static func encode(_ bytes: [UInt8]) -> String {
    String(decoding: TextEncoding.base64.encode(bytes).prefix((bytes.count * 4 + 2) / 3), as: UTF8.self)
  }

  /// Nil for padding, white space, the URL alphabet or spare bits that are set.
  package static func decode(_ text: [UInt8]) -> [UInt8]? {
    var bytes = [UInt8](repeating: 0, count: text.count * 3 / 4)
    return text.withUnsafeBytes { enclave_base64_decode_strict(EnclaveBytes($0), &bytes) } < 0 ? nil : bytes
  }

  /// As `decode`, in wiped memory.
  package static func decodeSecret(_ text: UnsafeRawBufferPointer) -> SecretBytes? {
    var isValid = false
    let bytes = SecretBytes(count: text.count * 3 / 4) {
      isValid = enclave_base64_decode_strict(EnclaveBytes(text), $0.baseAddress) >= 0
    }
    return isValid ? bytes : nil
  }

  /// Writes padded lines, each with its LF, for as much of `bytes` as `text` has room for.
  package static func encodeLines(_ bytes: UnsafeRawBufferPointer, into text: UnsafeMutableRawBufferPointer)
    -> (read: Int, written: Int)
  {
    let count = min(bytes.count, text.count / (lineDigits + 1) * lineBytes)
    return (count, enclave_base64_encode_lines(EnclaveBytes(start: bytes.baseAddress, count: count), text.baseAddress))
  }

  /// Decodes full lines with their LF or CRLF, up to the first that is anything else or does not fit.
  package static func decodeLines(_ text: UnsafeRawBufferPointer, into bytes: UnsafeMutableRawBufferPointer)
    -> (read: Int, written: Int)
  {
    var read = 0
    let written = enclave_base64_decode_lines(EnclaveBytes(text), bytes.baseAddress, bytes.count, &read)
    return (read, written)
  }
}
