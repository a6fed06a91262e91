import EnclaveCoding
import EnclaveCrypto
@_spi(_Unicode) import Swift

/// A password, as both recipient and identity.
package struct ScryptPassphrase: AgeRecipient, AgeIdentity, Sendable {
  package static let stanzaType: String = "scrypt"
  /// It takes 4 GiB of memory.
  package static let maximumWorkFactor: Int = 22

  fileprivate static let saltLength: Int = 16

  private let password: SecretBytes
  private let workFactor: Int
  private var kind: BackupKind?

  /// The work factor, the base-two logarithm of scrypt's N, is for wrapping. A stanza names its own.
  package init(_ password: SecretBytes, workFactor: Int = 18) {
    (self.password, self.workFactor) = (password, workFactor)
  }

  package func wrap(_ fileKey: SecretBytes) throws -> AgeStanza {
    guard !password.isEmpty else {
      throw EnclaveError(
        .invalidArgument, "The password is empty.", hint: "Choose a long one, such as six random words.")
    }
    guard (1...Self.maximumWorkFactor).contains(workFactor) else {
      throw EnclaveError(.invalidArgument, "The work factor must be from 1 to \(Self.maximumWorkFactor).")
    }
    let salt = try kind?.newSalt() ?? randomBytes(count: Self.saltLength)
    return AgeStanza(
      type: Self.stanzaType, arguments: [StrictBase64.encode(salt), String(workFactor)],
      body: try FileKey.wrap(fileKey, under: key(salt: salt, workFactor: workFactor)))
  }

  package func unwrap(_ stanzas: [AgeStanza]) throws -> SecretBytes? {
    guard let stanza = stanzas.first(where: { $0.type == Self.stanzaType }) else { return nil }
    guard stanza.arguments.count == 2, let salt = StrictBase64.decode(Array(stanza.arguments[0].utf8)),
      salt.count == Self.saltLength, stanza.body.count == FileKey.wrappedLength,
      let workFactor = Int(stanza.arguments[1]), workFactor > 0, String(workFactor) == stanza.arguments[1]
    else { throw EnclaveError.badHeader("the scrypt stanza is malformed") }
    guard workFactor <= Self.maximumWorkFactor else {
      throw EnclaveError(
        .inputTooLarge, "Its scrypt work factor is \(workFactor), above the limit of \(Self.maximumWorkFactor).",
        hint: "That would take 8 GiB of memory or more. The file may be damaged: try another copy.")
    }
    return try FileKey.unwrap(stanza.body, under: key(salt: salt, workFactor: workFactor))
  }

  private func key(salt: [UInt8], workFactor: Int) throws -> SecretBytes {
    try KeyDerivation.scrypt(
      password: password, salt: Array("age-encryption.org/v1/scrypt".utf8) + salt, workFactor: workFactor,
      count: ChaCha20Poly1305.keyLength)
  }
}

extension ScryptPassphrase {
  /// Refuses a password that could not be given again.
  package static func forWriting(_ password: SecretBytes, kind: BackupKind) throws -> ScryptPassphrase {
    guard !password.isEmpty else {
      throw EnclaveError(.malformedInput, "The backup's password is empty.", hint: "It is all that protects a backup.")
    }
    guard !password.withUnsafeBytes({ $0.contains { $0 == 0x0A || $0 == 0x0D } }) else {
      throw EnclaveError(
        .malformedInput, "The backup's password has a line break in it, so it could never be typed at a prompt.",
        hint: "Keep it on one line, with no blank lines after it.")
    }
    var passphrase = ScryptPassphrase(password)
    passphrase.kind = kind
    return passphrase
  }
}

/// What a backup holds.
///
/// age allows nothing beside a password's stanza, so the last 4 bytes of its salt say which it is: they are a hash of
/// the other 12 and of the kind. The mark proves nothing. It keeps one kind from replacing the other by accident, even
/// under another password.
package enum BackupKind: String, CaseIterable, Sendable {
  case wallet, keychain

  private static let randomLength: Int = 12

  /// By the decrypted contents, which tell even where the header has no mark.
  package init(contentsStartingWith start: UnsafeRawBufferPointer) {
    self = start.starts(with: FormatMark.keychainExport.utf8) ? .keychain : .wallet
  }

  /// Nil for a file that release 1 or another program wrote.
  package static func marked(in stanzas: [AgeStanza]) throws -> BackupKind? {
    guard let text = stanzas.first?.arguments.first, let salt = StrictBase64.decode(Array(text.utf8)) else {
      return nil
    }
    return try allCases.first { try $0.salt(from: Array(salt.prefix(randomLength))) == salt }
  }

  fileprivate func newSalt() throws -> [UInt8] { try salt(from: randomBytes(count: Self.randomLength)) }

  private func salt(from random: [UInt8]) throws -> [UInt8] {
    let mark = try HashAlgorithm.sha256.hash(Array("enclave-backup \(rawValue)\0".utf8) + random)
    return random + mark.prefix(ScryptPassphrase.saltLength - Self.randomLength)
  }
}

extension SecretBytes {
  /// As `tryingEachForm`, where a password that opens nothing is an error.
  package func opening(_ file: String, _ open: (SecretBytes) throws -> SecretBytes?) throws -> SecretBytes {
    if let opened = try tryingEachForm(open) { return opened }
    throw EnclaveError(
      .authenticationFailed, "The password of \(file) is wrong.",
      hint: "If you are sure of it, the file is damaged: try another copy.")
  }

  /// Files are written under a password's own bytes, so that age opens them. The next keyboard may compose accents
  /// differently, and a file may add white space, so each distinct form of the password gets a try.
  package func tryingEachForm(_ open: (SecretBytes) throws -> SecretBytes?) throws -> SecretBytes? {
    var tried: [SecretBytes] = []
    for text in trimmed.isEmpty ? [self] : [self, trimmed] {
      let composed = text.normalizedToNFC()
      for form in [text, composed, composed.decomposed] where !tried.contains(form) {
        if let opened = try open(form) { return opened }
        tried.append(form)
      }
    }
    return nil
  }

  private var trimmed: SecretBytes {
    withUnsafeBytes { bytes in
      let end = bytes.lastIndex { $0 > 0x20 }.map { $0 + 1 } ?? 0
      return SecretBytes(UnsafeRawBufferPointer(rebasing: bytes.prefix(end).drop { $0 <= 0x20 }))
    }
  }

  /// The text in NFD. Bytes that are not UTF-8 stay as they are.
  private var decomposed: SecretBytes {
    guard withUnsafeBytes({ $0.contains { $0 >= 0x80 } }),
      var text = withUnsafeBytes({ String(validating: $0, as: UTF8.self) })
    else { return self }
    // This String is ours alone, so its memory can be wiped.
    defer { text.withUTF8 { Self.wipe(UnsafeMutableRawBufferPointer(mutating: UnsafeRawBufferPointer($0))) } }
    let length = text._nfd.reduce(0) { $0 + $1.utf8.count }
    return SecretBytes(count: length) { output in
      for (position, byte) in text._nfd.lazy.flatMap(\.utf8).enumerated() { output[position] = byte }
    }
  }
}
