import EnclaveCoding
import EnclaveEnrollment
import EnclaveTPMStructures
import FoundationEssentials

/// A key that a verifier knows to be confined to a TPM, and whose it is.
public struct Enrollment: Sendable {
  let candidate: Candidate
  /// When it was made or last renewed.
  public let enrolled: Date
  /// When its requests stop being accepted, unless it is enrolled again.
  public let expires: Date
  /// When it was revoked, if it was.
  public internal(set) var revoked: Date?

  /// The key's RFC 7638 thumbprint, which is also the `kid` of its requests.
  public var id: String { publicKey.thumbprint }
  /// The account that the key belongs to.
  public var account: String { candidate.account.name }
  /// The key.
  public var publicKey: P256PublicKey { candidate.publicKey }
  /// What the TPM demands for every signature.
  public var requirements: Set<Requirement> { candidate.claim.guarantees }
  /// The SHA-256 of the endorsement key's modulus or X9.63 point, in hex. A TPM may have one key of each kind.
  public var endorsementKey: String { candidate.endorsementKey.hex }
  /// The state that the key's home must be in, such as `when-unlocked`.
  public var accessible: String { candidate.claim.rules.availability.name }
  /// The PCRs that the key is bound to.
  public var pcrs: Set<Int> { candidate.claim.rules.pcrs }
}

extension Enrollment: Stored {
  private enum Tag {
    static let enrolled: UInt8 = 16
    static let expires: UInt8 = 17
    static let revoked: UInt8 = 18
  }

  static let prefix: String = "enrollment"

  init(taking fields: inout Fields) throws {
    try self.init(
      candidate: Candidate(taking: &fields), enrolled: fields.takeTime(Tag.enrolled),
      expires: fields.takeTime(Tag.expires), revoked: fields.takeTimeIfPresent(Tag.revoked))
  }

  func fields() throws -> Fields {
    var fields = try candidate.fields()
    fields.put(Tag.enrolled, time: enrolled)
    fields.put(Tag.expires, time: expires)
    fields.put(Tag.revoked, time: revoked)
    return fields
  }

  /// Whether `text` could be an ID, and so is fit to be part of a storage key.
  static func isID(_ text: String) -> Bool {
    text.utf8.count == 43 && [UInt8](base64: text).map(TextEncoding.base64url.string) == text
  }

  func requireNotRevoked() throws {
    guard revoked == nil else { throw Refusal.revoked.error("The key has been revoked.", hint: "Enrol a new key.") }
  }
}
