import EnclaveCrypto

/// BIP 173's encoding of a key. It works in wiped memory, since the key may be secret, and ignores letter case.
package struct Bech32: Sendable {
  enum Reading {
    case key(SecretBytes)
    /// What is wrong, as a clause that quotes nothing.
    case typo(String)
    case somethingElse
  }

  private static let alphabet: [UInt8] = Array("qpzry9x8gf2tvdw0s3jn54khce6mua7l".utf8)
  private static let generator: [UInt32] = [0x3b6a_57b2, 0x2650_8e6d, 0x1ea1_19fa, 0x3d42_33dd, 0x2a14_62b3]
  private static let keyDigits: Int = 52
  private static let checkDigits: Int = 6
  private static let digits: Int = keyDigits + checkDigits

  /// The name in lower case, and the separator.
  private let prefix: [UInt8]
  /// The checksum's state after the name.
  private let start: UInt32

  package init(name: String) {
    let name = name.utf8.map(\.lowercased)
    prefix = name + [UInt8(ascii: "1")]
    start = (name.map { $0 >> 5 } + [0] + name.map { $0 & 31 }).reduce(1, Self.step)
  }

  /// Whether the text is sound Bech32 of any name and length. The name is copied, so this is not for secrets.
  static func isValid(_ text: UnsafeRawBufferPointer) -> Bool {
    guard let separator = text.lastIndex(of: UInt8(ascii: "1")) else { return false }
    let format = Bech32(name: String(decoding: text[..<separator], as: UTF8.self))
    return format.error(in: text[separator...].dropFirst()) == 0
  }

  /// For what is not secret.
  package func text(for bytes: [UInt8], uppercase: Bool = false) -> String {
    encode(SecretBytes(bytes), uppercase: uppercase).withUnsafeBytes { String(decoding: $0, as: UTF8.self) }
  }

  /// What is not secret, of any length. Nil unless the name, the checksum and the padding are right.
  package func bytes(in text: String) -> [UInt8]? {
    let text = text.utf8.map(\.lowercased)
    let digits = text.dropFirst(prefix.count)
    guard text.starts(with: prefix), digits.count >= Self.checkDigits, error(in: digits) == 0 else { return nil }
    let values = digits.dropLast(Self.checkDigits).compactMap(Self.value)
    let spareBits = values.count * 5 % 8
    guard spareBits < 5, (values.last ?? 0).trailingZeroBitCount >= spareBits else { return nil }
    var bytes = [UInt8](repeating: 0, count: values.count * 5 / 8)
    values.withUnsafeBytes { values in bytes.withUnsafeMutableBytes { Self.regroup(values, of: 5, into: $0, of: 8) } }
    return bytes
  }

  func encode(_ key: SecretBytes, uppercase: Bool) -> SecretBytes {
    let keyDigits = (key.count * 8 + 4) / 5
    return SecretBytes(count: prefix.count + keyDigits + Self.checkDigits) { text in
      text.copyBytes(from: prefix)
      let digits = text.part(prefix.count..<text.count)
      key.withUnsafeBytes { Self.regroup($0, of: 8, into: digits.part(0..<keyDigits), of: 5) }
      let checksum = digits.reduce(start, Self.step) ^ 1
      for place in 0..<Self.checkDigits { digits[digits.count - 1 - place] = UInt8(checksum >> (5 * place) & 31) }
      for index in digits.indices { digits[index] = Self.alphabet[Int(digits[index])] }
      for index in text.indices where uppercase && text[index] >= UInt8(ascii: "a") { text[index] -= 0x20 }
    }
  }

  /// Reads a key of 32 bytes.
  func read(_ text: UnsafeRawBufferPointer) -> Reading {
    let matching = zip(text, prefix).prefix { $0.lowercased == $1 }.count
    guard matching == prefix.count else {
      let isOurs = abs(text.count - prefix.count - Self.digits) <= 3 && error(in: text.suffix(Self.digits)) == 0
      let isClose = zip(text, prefix).count { $0.lowercased != $1 } <= prefix.count / 4 && text.count > Self.digits
      return isOurs || isClose ? .typo("its prefix goes wrong at character \(matching + 1)") : .somethingElse
    }
    let digits = text.after(prefix.count)
    guard digits.count == Self.digits, error(in: digits) == 0 else { return .typo(fault(in: digits)) }
    let values = SecretBytes(count: Self.keyDigits) { values in
      for index in values.indices { values[index] = Self.value(of: digits[index]) ?? 0 }
    }
    return values.withUnsafeBytes { values in
      // The last digit has four bits to spare.
      guard values[Self.keyDigits - 1] & 15 == 0 else { return .somethingElse }
      return .key(SecretBytes(count: X25519Key.length) { Self.regroup(values, of: 5, into: $0, of: 8) })
    }
  }

  private func fault(in digits: UnsafeRawBufferPointer) -> String {
    let position = { (index: Int) in prefix.count + index + 1 }
    if let index = digits.firstIndex(where: { Self.value(of: $0) == nil }) {
      return "character \(position(index)) cannot be right, as only the prefix may hold 1, B, I, O or other signs"
    }
    let without = { (index: Int) in [digits[..<index], digits[(index + 1)...]].joined() }
    switch digits.count - Self.digits {
    case 0:
      let error = error(in: digits)
      return digits.indices.first { Self.isOneDigit(error, at: $0) }.map { "character \(position($0)) seems wrong" }
        ?? "its checksum does not match, and more than one character is wrong"
    case 1:
      return digits.indices.first { error(in: without($0)) == 0 }.map { "character \(position($0)) seems to be extra" }
        ?? "it has an extra character"
    case -1:
      // Any digit will do to fill the gap, as that leaves one wrong digit at most.
      let gap = (0...digits.count).first {
        Self.isOneDigit(error(in: [digits[..<$0], digits[..<1], digits[$0...]].joined()), at: $0)
      }
      return gap.map { "character \(position($0)) seems to be missing" } ?? "a character is missing"
    case let surplus: return surplus > 0 ? "it has \(surplus) extra characters" : "\(-surplus) characters are missing"
    }
  }

  /// Zero if the checksum holds, and nil if a character is not a digit.
  private func error(in digits: some Sequence<UInt8>) -> UInt32? {
    var state = start
    for digit in digits {
      guard let value = Self.value(of: digit) else { return nil }
      state = Self.step(state, value)
    }
    return state ^ 1
  }

  /// Whether the digit at `index` alone could account for `error`. The checksum is linear, so it takes no key to tell.
  private static func isOneDigit(_ error: UInt32?, at index: Int) -> Bool {
    let effects = (0..<5).map { bit in (index + 1..<digits).reduce(UInt32(1) << bit) { state, _ in step(state, 0) } }
    return effects.reduce([0]) { sums, effect in sums + sums.map { $0 ^ effect } }.contains { $0 == error }
  }

  private static func value(of digit: UInt8) -> UInt8? {
    alphabet.firstIndex(of: digit.lowercased).map(UInt8.init(truncatingIfNeeded:))
  }

  private static func step(_ state: UInt32, _ value: UInt8) -> UInt32 {
    var next = (state & 0x1ff_ffff) << 5 ^ UInt32(value)
    for bit in generator.indices { next ^= generator[bit] * (state >> (25 + bit) & 1) }
    return next
  }

  /// Moves bits between groups of two sizes, as far as the shorter side goes. `output` starts as zeros.
  private static func regroup(
    _ input: UnsafeRawBufferPointer, of inputBits: Int, into output: UnsafeMutableRawBufferPointer, of outputBits: Int
  ) {
    for bit in 0..<min(input.count * inputBits, output.count * outputBits) {
      let value = input[bit / inputBits] >> (inputBits - 1 - bit % inputBits) & 1
      output[bit / outputBits] |= value << (outputBits - 1 - bit % outputBits)
    }
  }
}
