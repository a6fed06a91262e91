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
      switch self {
      case .binary:
        [UInt8](input)
      case .hex:
        [UInt8](unsafeUninitializedCapacity: 2 * input.count) { text, count in
          enclave_hex_encode(EnclaveBytes(input), text.baseAddress)
          count = 2 * input.count
        }
      case .base64, .base64url:
        [UInt8](unsafeUninitializedCapacity: (input.count + 2) / 3 * 4 + 1) { text, count in
          count = enclave_base64_encode(EnclaveBytes(input), self == .base64url, text.baseAddress)
        }
      }
    }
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
