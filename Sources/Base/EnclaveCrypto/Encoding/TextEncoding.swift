internal import CEnclaveCrypto
import FoundationEssentials

/// How bytes are written out: on one line, with no line end. Only `base64` is padded.
package enum TextEncoding: String, CaseIterable, Sendable {
  case binary
  case base64
  case base64url
  case hex

  package func encode(_ bytes: some DataProtocol) -> [UInt8] {
    bytes.withContiguousBytes { input in
      [UInt8](unsafeUninitializedCapacity: room(for: input.count)) { text, count in
        count = write(input, to: UnsafeMutableRawBufferPointer(text))
      }
    }
  }

  package func encode(secret: SecretBytes) -> SecretBytes {
    secret.withUnsafeBytes { input in SecretBytes(capacity: room(for: input.count)) { write(input, to: $0) } }
  }

  private func room(for count: Int) -> Int {
    switch self {
    case .binary: count
    case .hex: 2 * count
    // libcrypto ends its text with a zero byte.
    case .base64, .base64url: (count + 2) / 3 * 4 + 1
    }
  }

  /// Returns the length of the text.
  private func write(_ input: UnsafeRawBufferPointer, to text: UnsafeMutableRawBufferPointer) -> Int {
    switch self {
    case .binary: text.copyMemory(from: input)
    case .hex: enclave_hex_encode(EnclaveBytes(input), text.baseAddress)
    case .base64, .base64url: return enclave_base64_encode(EnclaveBytes(input), self == .base64url, text.baseAddress)
    }
    return room(for: input.count)
  }

  package func string(_ bytes: some DataProtocol) -> String { String(decoding: encode(bytes), as: UTF8.self) }
}

extension Collection<UInt8> {
  /// Two lower-case digits a byte.
  package var hex: String { TextEncoding.hex.string([UInt8](self)) }
}

extension [UInt8] {
  /// Takes either case, white space, colons and a leading `0x`.
  package init?(hex: String) {
    guard let bytes = InputText(Data(hex.utf8)).decoded(as: .hex) else { return nil }
    self.init(bytes)
  }

  /// Takes either alphabet, with or without padding.
  package init?(base64: String) {
    guard let bytes = InputText(Data(base64.utf8)).decoded(as: .base64) else { return nil }
    self = bytes.withUnsafeBytes { [UInt8]($0) }
  }
}

extension SecretBytes {
  /// Takes hex digits in either case, and nothing else.
  package init?(hex text: some DataProtocol) {
    self.init(capacity: text.count / 2) { output in
      var count = 0
      let outcome = text.withContiguousBytes {
        enclave_hex_decode(EnclaveBytes($0), output.baseAddress, output.count, &count)
      }
      return outcome == .done ? count : 0
    }
    // Whatever the decoder skipped or refused leaves the result short.
    guard 2 * count == text.count else { return nil }
  }
}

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
    text.withUnsafeBytes { decodeSecret($0) }?.withUnsafeBytes { Array($0) }
  }

  /// As `decode`, in wiped memory.
  package static func decodeSecret(_ text: UnsafeRawBufferPointer) -> SecretBytes? {
    var outcome = EnclaveDecode.invalid
    let bytes = SecretBytes(capacity: text.count * 3 / 4) { output in
      var count = 0
      outcome = enclave_base64_decode(EnclaveBytes(text), true, output.baseAddress, output.count, &count)
      return count
    }
    return outcome == .done ? bytes : nil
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
