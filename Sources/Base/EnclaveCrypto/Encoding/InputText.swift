internal import CEnclaveCrypto
import FoundationEssentials

/// Input taken as text, in whichever way it was saved.
package struct InputText {
  package enum Alphabet {
    case hex
    /// Either variant of it.
    case base64
  }

  enum Decoding {
    case bytes(Data)
    case invalid
    case tooLong
  }

  /// The most that is read as a public key or a signature.
  static let smallInputLimit: Int = 1 << 20

  package let bytes: Data

  package init(_ input: Data) {
    guard let mark = ByteOrderMark(startOf: input), mark != .utf8, input.count.isMultiple(of: 2) else {
      bytes = input.withoutUTF8Mark
      return
    }
    let capacity = input.count + input.count / 2
    let converted = Data(capacity: capacity) { output in
      input.dropFirst(mark.bytes.count).withUnsafeBytes {
        mark.convert($0, into: UnsafeMutableRawBufferPointer(start: output, count: capacity)).count
      }
    }
    bytes = converted ?? input
  }

  private init(converted bytes: Data) { self.bytes = bytes }

  var string: String { String(decoding: bytes, as: UTF8.self) }

  /// The first byte that is not white space.
  var firstVisible: UInt8? { bytes.first { !$0.isWhiteSpace } }

  /// The lines that are not empty.
  var lines: [ArraySlice<UInt8>] { bytes.withUnsafeBytes { [UInt8]($0) }.split { $0 == 0x0a || $0 == 0x0d } }

  /// Whether it is all printable ASCII and white space.
  var isPlain: Bool { bytes.allSatisfy { (0x20..<0x7f).contains($0) || $0.isWhiteSpace } }

  package var withoutSpace: InputText {
    let squeezed = Data(capacity: bytes.count) { text in
      bytes.withUnsafeBytes { enclave_remove_space(EnclaveBytes($0), text) }
    }
    return InputText(converted: squeezed ?? bytes)
  }

  package subscript(offsets: Range<Int>) -> InputText {
    InputText(converted: bytes.dropFirst(offsets.lowerBound).prefix(offsets.count))
  }

  /// The offsets of the first `needle` that starts at or after `offset`.
  package func find(_ needle: String, from offset: Int = 0) -> Range<Int>? {
    let start = bytes.withUnsafeBytes { enclave_find(EnclaveBytes($0), offset, needle) }
    return start < 0 ? nil : start..<start + needle.utf8.count
  }

  /// Hex comes first because hex digits are base64 digits too.
  var decoded: Data? { decoded(as: .hex) ?? decoded(as: .base64) }

  package func decoded(as alphabet: Alphabet) -> Data? {
    Data(capacity: bytes.count) { output in
      let (outcome, count) = decode(as: alphabet, into: output, capacity: bytes.count)
      return outcome == .done ? count : nil
    }
  }

  /// For text that may be large.
  func decode(as alphabet: Alphabet, limit: Int) throws -> Decoding {
    let capacity = min(limit, bytes.count)
    var isTooLong = false
    let decoded = try Data(reserving: capacity) { output in
      let (outcome, count) = decode(as: alphabet, into: output, capacity: capacity)
      isTooLong = outcome == .overflow
      return outcome == .done ? count : nil
    }
    return decoded.map(Decoding.bytes) ?? (isTooLong ? .tooLong : .invalid)
  }

  private func decode(as alphabet: Alphabet, into output: UnsafeMutablePointer<UInt8>, capacity: Int) -> (
    outcome: EnclaveDecode, count: Int
  ) {
    var count = 0
    let outcome = bytes.withUnsafeBytes { text in
      switch alphabet {
      case .hex: enclave_hex_decode(EnclaveBytes(text), output, capacity, &count)
      case .base64: enclave_base64_decode(EnclaveBytes(text), false, output, capacity, &count)
      }
    }
    return (outcome, count)
  }

  /// The bytes of a key or a signature, unless there are none or far too many.
  static func smallInput(_ input: some DataProtocol, named name: String) throws -> Data {
    let hint = "Check that this is the right file."
    guard input.count <= smallInputLimit else {
      throw EnclaveError(.inputTooLarge, "The \(name) is larger than the limit of 1 MiB.", hint: hint)
    }
    let bytes = input.withContiguousBytes { Data($0) }
    guard InputText(bytes).firstVisible != nil else {
      throw EnclaveError(.malformedInput, "The \(name) is empty.", hint: hint)
    }
    return bytes
  }
}

extension Data {
  /// The untouched bytes, then what they say as hex or base64, for a format that cannot tell which it is.
  package var ordinaryReadings: [[UInt8]] {
    let text = InputText(self)
    return [self, text.decoded(as: .hex), text.decoded(as: .base64)].compactMap { $0.map(Array.init) }
  }
}

// Text that may be secret stays in bytes, since a `String` cannot be wiped.
extension UInt8 {
  package var isWhiteSpace: Bool { self == 0x20 || (self >= 0x09 && self <= 0x0d) }

  package var lowercased: UInt8 { self >= 0x41 && self <= 0x5a ? self + 0x20 : self }
}
