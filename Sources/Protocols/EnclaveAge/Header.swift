import EnclaveCrypto

/// The text that opens an age file: a version, the stanzas and a MAC.
struct Header {
  static let family: String = "age-encryption.org/"
  static let maximumLength: Int = 1 << 20
  static let maximumStanzas: Int = 1000

  private static let version: String = "v1"
  static let stanzaMark: [UInt8] = Array("-> ".utf8)
  private static let macMark: [UInt8] = Array("--- ".utf8)
  private static let macLength: Int = 32

  private(set) var stanzas: [AgeStanza] = []
  /// The header as it stands in the file.
  private(set) var bytes: [UInt8] = []
  private var mac: [UInt8] = []
  /// The MAC covers everything before the space on its own line.
  private var coveredLength: Int = 0

  init(stanzas: [AgeStanza], fileKey: SecretBytes) throws {
    self.stanzas = stanzas
    bytes = Array("\(Self.family)\(Self.version)\n".utf8)
    for stanza in stanzas { try append(stanza) }
    coveredLength = bytes.count + Self.macMark.count - 1
    bytes += Self.macMark
    mac = try expectedMAC(fileKey).withUnsafeBytes { Array($0) }
    bytes += "\(StrictBase64.encode(mac))\n".utf8
    guard (1...Self.maximumStanzas).contains(stanzas.count), bytes.count <= Self.maximumLength, !mixesScrypt else {
      throw EnclaveError(
        .invalidArgument, "An age header takes from 1 to 1,000 stanzas in at most 1 MiB, and a password stands alone.")
    }
  }

  init(reading source: Source) throws {
    try checkVersion(line(from: source))
    var next = try line(from: source)
    while next.starts(with: Self.stanzaMark) {
      guard stanzas.count < Self.maximumStanzas else {
        throw EnclaveError.pastLimit("Its header has more than the limit of 1,000 stanzas.")
      }
      stanzas.append(try stanza(opening: next, from: source))
      next = try line(from: source)
    }
    guard next.starts(with: Self.macMark) else {
      throw EnclaveError.badHeader("a line is neither a stanza nor the MAC")
    }
    guard let mac = StrictBase64.decode(Array(next.dropFirst(Self.macMark.count))), mac.count == Self.macLength else {
      throw EnclaveError.badHeader("the MAC is not 32 bytes in strict base64")
    }
    self.mac = mac
    coveredLength = bytes.count - (next.count + 1) + Self.macMark.count - 1
    guard !stanzas.isEmpty else { throw EnclaveError.badHeader("it has no stanza") }
    guard !mixesScrypt else { throw EnclaveError.badHeader("an scrypt stanza must be the only one") }
  }

  func isAuthentic(under fileKey: SecretBytes) throws -> Bool { try expectedMAC(fileKey) == SecretBytes(mac) }

  /// A password vouches for who wrote a file, which it cannot do if another recipient knows the file key.
  private var mixesScrypt: Bool { stanzas.count > 1 && stanzas.contains { $0.type == ScryptPassphrase.stanzaType } }

  static func isWord(_ bytes: some Collection<UInt8>) -> Bool {
    !bytes.isEmpty && bytes.allSatisfy { $0 > 0x20 && $0 < 0x7f }
  }

  private func expectedMAC(_ fileKey: SecretBytes) throws -> SecretBytes {
    let key = try deriveKey(from: fileKey, salt: [], label: "header")
    return try KeyDerivation.hmac(.sha256, key: key, message: bytes.prefix(coveredLength))
  }

  private mutating func append(_ stanza: AgeStanza) throws {
    let words = [stanza.type] + stanza.arguments
    guard words.allSatisfy({ Self.isWord($0.utf8) }) else {
      throw EnclaveError(.invalidArgument, "A stanza's type and arguments must be words of printable ASCII.")
    }
    bytes += Self.stanzaMark + Array("\(words.joined(separator: " "))\n".utf8)
    let digits = Array(StrictBase64.encode(stanza.body).utf8)
    // A short line ends the body, so a body that fills its lines gets an empty one.
    for start in stride(from: 0, through: digits.count, by: StrictBase64.lineDigits) {
      bytes += digits[start...].prefix(StrictBase64.lineDigits)
      bytes.append(0x0a)
    }
  }

  private mutating func line(from source: Source) throws -> [UInt8] {
    switch try source.line(limit: Self.maximumLength - bytes.count) {
    case .tooLong: throw EnclaveError.pastLimit("Its header is larger than the limit of 1 MiB.")
    case .unfinished: throw EnclaveError.badHeader("the file is cut short")
    case .whole(let line):
      bytes += line
      bytes.append(0x0a)
      return line
    }
  }

  private func checkVersion(_ line: [UInt8]) throws {
    let version = line.dropFirst(Self.family.utf8.count)
    if version.elementsEqual(Self.version.utf8) { return }
    if version.last == 0x0d { throw EnclaveError.mangled(by: "its line ends were converted to CRLF") }
    guard version.count <= 32, Self.isWord(version) else { throw EnclaveError.badHeader("the version is unreadable") }
    throw EnclaveError(
      .newerFormat,
      "It is in version \(String(decoding: version, as: UTF8.self)) of the age format, and only v1 is known.",
      hint: "Use a newer release of this software.")
  }

  private mutating func stanza(opening first: [UInt8], from source: Source) throws -> AgeStanza {
    let words = first.dropFirst(Self.stanzaMark.count).split(separator: 0x20, omittingEmptySubsequences: false)
    guard let type = words.first, words.allSatisfy(Self.isWord) else {
      throw EnclaveError.badHeader("a stanza has an empty or unprintable argument")
    }
    var body: [UInt8] = []
    var next: [UInt8]
    repeat {
      next = try line(from: source)
      guard next.count <= StrictBase64.lineDigits, let decoded = StrictBase64.decode(next) else {
        throw EnclaveError.badHeader("a stanza's body is not strict base64 in lines of 64 characters")
      }
      body += decoded
    } while next.count == StrictBase64.lineDigits
    return AgeStanza(
      type: String(decoding: type, as: UTF8.self),
      arguments: words.dropFirst().map { String(decoding: $0, as: UTF8.self) }, body: body)
  }
}

/// One entry of a header: the file key, wrapped for one recipient.
package struct AgeStanza: Sendable, Equatable {
  package let type: String
  package let arguments: [String]
  package let body: [UInt8]

  package init(type: String, arguments: [String], body: [UInt8]) {
    (self.type, self.arguments, self.body) = (type, arguments, body)
  }
}

package protocol AgeRecipient {
  func wrap(_ fileKey: SecretBytes) throws -> AgeStanza
}

package protocol AgeIdentity {
  /// The file key, or nil if no stanza is for this identity.
  func unwrap(_ stanzas: [AgeStanza]) throws -> SecretBytes?
}

package enum FileKey {
  package static let length: Int = 16
  package static let wrappedLength: Int = length + ChaCha20Poly1305.tagLength

  // A wrapping key is used once.
  private static let nonce: [UInt8] = [UInt8](repeating: 0, count: ChaCha20Poly1305.nonceLength)

  static func wrap(_ fileKey: SecretBytes, under key: SecretBytes) throws -> [UInt8] {
    try ChaCha20Poly1305(key: key).seal(fileKey, nonce: nonce)
  }

  static func unwrap(_ body: [UInt8], under key: SecretBytes) throws -> SecretBytes? {
    try ChaCha20Poly1305(key: key).open(body, nonce: nonce)
  }
}

func deriveKey(from secret: SecretBytes, salt: [UInt8], label: String) throws -> SecretBytes {
  try KeyDerivation.hkdf(.sha256, secret: secret, salt: salt, sharedInfo: Array(label.utf8), count: 32)
}
