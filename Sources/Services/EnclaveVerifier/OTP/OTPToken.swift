import EnclaveCoding
import EnclaveEnrollment
import FoundationEssentials

/// A YubiKey's OTP slot, as a registry knows it, without its secrets.
public struct OTPToken: Hashable, Sendable {
  /// The public id that each of its OTPs starts with, in lower-case modhex.
  public let id: String
  /// The account that it belongs to.
  public let account: String
  /// The device's serial number, if the CSV had one.
  public let serial: String?
  /// When it was added.
  public let added: Date
  /// When it was revoked, if it was.
  public internal(set) var revoked: Date?

  /// `text` in lower case, if it can be a public id.
  static func publicID(_ text: some Collection<UInt8>) -> String? {
    guard (2...2 * YubicoOTP.longestPublicID).contains(text.count) else { return nil }
    return Modhex.decode(text).map(Modhex.encode)
  }
}

/// A token with what it takes to check its OTPs.
struct StoredToken: Sendable {
  static let keyLength: Int = 16
  static let invalidOTP: EnclaveError = Refusal.otpInvalid.error(
    "The OTP was not made by the token of that public id.",
    hint: "Touch the key again. If it has been set up anew, it needs a new public id, and adding again.")

  private(set) var token: OTPToken
  /// The private id, then the AES key. Empty once it is revoked or sealed.
  private(set) var secrets: SecretBytes
  /// The same, under the registry's key.
  private(set) var sealedSecrets: [UInt8]?
  /// The lowest position that is not spent.
  private(set) var next: UInt32 = 0

  var account: Account { Account(stored: token.account) }

  mutating func revoke(at time: Date) {
    token.revoked = token.revoked ?? time
    (secrets, sealedSecrets) = (.empty, nil)
  }

  /// Nil if nothing of it is in clear.
  func sealed(under key: RegistryKey) throws -> StoredToken? {
    guard secrets.count > 0 else { return nil }
    return StoredToken(token: token, secrets: .empty, sealedSecrets: try key.seal(secrets, of: token), next: next)
  }

  func requireNotRevoked() throws {
    guard token.revoked == nil else { throw Refusal.otpTokenRevoked.error("The OTP's token has been revoked.") }
  }

  /// Nil unless this token made the OTP. A revoked one has no key to tell by.
  func contents(of otp: YubicoOTP, under key: RegistryKey?) throws -> OTPContents? {
    guard token.revoked == nil else { return nil }
    var secrets = secrets
    if let sealedSecrets {
      guard let key else { throw RegistryKey.missing }
      secrets = try key.open(sealedSecrets, of: token)
    }
    let contents = try otp.decrypted(with: secrets.dropFirst(OTPContents.privateIDLength))
    return contents?.privateID == secrets.prefix(OTPContents.privateIDLength) ? contents : nil
  }

  mutating func spend(_ contents: OTPContents, of expected: Account?) throws {
    guard expected == nil || expected == account else {
      throw Refusal.otpWrongAccount.error("The OTP's token belongs to another account.")
    }
    guard contents.position >= next else {
      throw Refusal.otpReplayed.error("This OTP, or a later one, has been used.", hint: "Touch the key again.")
    }
    next = contents.position + 1
  }
}

extension StoredToken: Stored {
  private enum Tag {
    static let id: UInt8 = 1
    static let account: UInt8 = 2
    static let serial: UInt8 = 3
    static let added: UInt8 = 4
    static let revoked: UInt8 = 5
    static let secrets: UInt8 = 6
    static let next: UInt8 = 7
    static let sealedSecrets: UInt8 = 8
  }

  static let prefix: String = "token"
  static let laterFields: [UInt8: UInt8] = [Tag.sealedSecrets: 2]

  init(taking fields: inout Fields) throws {
    token = try OTPToken(
      id: fields.takeText(Tag.id), account: fields.takeText(Tag.account),
      serial: fields.takeTextIfPresent(Tag.serial),
      added: fields.takeTime(Tag.added), revoked: fields.takeTimeIfPresent(Tag.revoked))
    sealedSecrets = fields.takeIfPresent(Tag.sealedSecrets)
    let length = token.revoked == nil && sealedSecrets == nil ? OTPContents.privateIDLength + Self.keyLength : 0
    secrets = SecretBytes(try fields.take(Tag.secrets, length: length))
    next = try fields.takeNumber(Tag.next)
  }

  func fields() -> Fields {
    var fields = Fields()
    fields.put(Tag.id, text: token.id)
    fields.put(Tag.account, text: token.account)
    fields.put(Tag.serial, text: token.serial)
    fields.put(Tag.added, time: token.added)
    fields.put(Tag.revoked, time: token.revoked)
    fields.put(Tag.secrets, secrets.withUnsafeBytes { Array($0) })
    fields.put(Tag.next, number: next)
    fields.put(Tag.sealedSecrets, sealedSecrets)
    return fields
  }
}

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
