import EnclaveCoding
import EnclaveEnrollment
import EnclavePKI
import EnclaveTPMStructures
import FoundationEssentials

/// A challenge as the registry keeps it, with all that its response is checked against.
struct PendingChallenge: Sendable {
  static let lifetime: Duration = .seconds(600)
  /// Until then a late or repeated response is told what was wrong with it.
  private static let secondsKeptAfterExpiry: Int64 = 3600

  let candidate: Candidate
  let challenge: EnrollmentChallenge
  /// False where an OTP or a passkey alone said whose the key is.
  let isVouchedByCaller: Bool
  /// The public id of the token whose OTP came with the request.
  let token: String?
  /// The ID of the passkey that vouched for it.
  var passkey: String?
  var isUsed: Bool = false
  private let attestationKey: P256PublicKey
  /// So that whoever reads the registry cannot answer.
  private let secretDigest: [UInt8]

  init(_ request: EnrollmentRequest, account: Account, isVouchedByCaller: Bool, token: String? = nil, at time: Date)
    throws
  {
    let secret = try SecretBytes.random(count: EnrollmentResponse.secretLength)
    let signer = request.attestationKey
    candidate = try Candidate(
      account: account, area: request.key, claim: request.claim,
      endorsementKey: request.endorsementHash())
    challenge = try EnrollmentChallenge(
      id: randomBytes(count: EnrollmentChallenge.idLength), keyThumbprint: candidate.publicKey.thumbprint,
      endorsementKey: request.endorsementKey, attestationKeyName: signer.name,
      credential: WrappedCredential(wrapping: secret, for: request.endorsementKey, objectName: signer.name),
      expiry: time.seconds + Self.lifetime.components.seconds)
    self.isVouchedByCaller = isVouchedByCaller
    self.token = token
    attestationKey = try signer.p256PublicKey()
    secretDigest = try Self.digest(of: secret)
  }

  func check(_ response: EnrollmentResponse, audience: Audience, at time: Date) throws {
    let again = "Start again with a new request."
    guard !isUsed else { throw Refusal.challengeUsed.error("The challenge has been answered before.", hint: again) }
    guard time.seconds <= challenge.expiry else {
      throw Refusal.challengeExpired.error(
        "The challenge lasted \(Self.lifetime.inWords), and has expired.", hint: again)
    }
    // It would otherwise stay open for as long as the clock was ahead. One lifetime is left for servers that disagree.
    guard time.seconds + 2 * Self.lifetime.components.seconds >= challenge.expiry else {
      throw Refusal.challengeExpired.error("The clock has gone back since the challenge was made.", hint: again)
    }
    guard try Self.digest(of: response.secret) == secretDigest else {
      throw Refusal.wrongTPM.error("The response does not come from the TPM that the endorsement certificate is for.")
    }
    guard let certified = response.certification.content(signedBy: attestationKey) else {
      throw Refusal.badCertification.error("The response holds no certification by the request's attestation key.")
    }
    guard certified.name == candidate.area.name else {
      throw Refusal.wrongKey.error("The TPM certified another key than the one in the request.")
    }
    let nonce = try challenge.nonce(for: audience)
    guard certified.nonce == nonce else {
      throw Refusal.wrongAudience.error(
        "The response was made for another audience, or another challenge.", hint: Audience.mismatchHint)
    }
    guard try response.proves(candidate.publicKey, nonce: nonce) else {
      throw Refusal.badProof.error("The key itself did not sign the response.")
    }
  }

  private static func digest(of secret: SecretBytes) throws -> [UInt8] {
    try secret.withUnsafeBytes { try HashAlgorithm.sha256.hash($0) }
  }
}

extension PendingChallenge: Stored {
  private enum Tag {
    static let challenge: UInt8 = 16
    static let attestationKey: UInt8 = 17
    static let secretDigest: UInt8 = 18
    static let isVouchedByCaller: UInt8 = 19
    static let isUsed: UInt8 = 20
    static let token: UInt8 = 21
    static let passkey: UInt8 = 22
  }

  static let prefix: String = "challenge"
  static let laterFields: [UInt8: UInt8] = Candidate.laterFields.merging([Tag.passkey: 2], uniquingKeysWith: max)
  static let remedy: (hint: String, cause: EnclaveError.Cause?) = ("Start again with a new request.", nil)

  var prunableAt: Date? { Date(seconds: challenge.expiry).addingTimeInterval(Double(Self.secondsKeptAfterExpiry)) }

  init(taking fields: inout Fields) throws {
    candidate = try Candidate(taking: &fields)
    challenge = try EnrollmentChallenge(parsing: Data(fields.take(Tag.challenge)))
    attestationKey = try P256PublicKey(x963Representation: fields.take(Tag.attestationKey))
    secretDigest = try fields.take(Tag.secretDigest)
    isVouchedByCaller = fields.takeIfPresent(Tag.isVouchedByCaller) != nil
    isUsed = fields.takeIfPresent(Tag.isUsed) != nil
    token = fields.takeTextIfPresent(Tag.token)
    passkey = fields.takeTextIfPresent(Tag.passkey)
  }

  func fields() throws -> Fields {
    var fields = try candidate.fields()
    fields.put(Tag.challenge, Array(try challenge.encoded()))
    fields.put(Tag.attestationKey, Array(attestationKey.x963Representation))
    fields.put(Tag.secretDigest, secretDigest)
    fields.put(Tag.isVouchedByCaller, isVouchedByCaller ? [] : nil)
    fields.put(Tag.isUsed, isUsed ? [] : nil)
    fields.put(Tag.token, text: token)
    fields.put(Tag.passkey, text: passkey)
    return fields
  }
}

extension Audience {
  static let mismatchHint: String = "Both sides must give the same audience, byte for byte."
}

/// A key, what guards it, which TPM holds it and whose it is: what a challenge is for, and what an enrollment keeps.
struct Candidate: Sendable {
  private enum Tag {
    static let account: UInt8 = 1
    static let key: UInt8 = 2
    static let claim: UInt8 = 3
    static let endorsementKey: UInt8 = 4
    static let hasBootRule: UInt8 = 5
  }

  /// Release 1 would pass over the claim's boot rule. This makes it refuse the record instead.
  static let laterFields: [UInt8: UInt8] = [Tag.hasBootRule: 2]

  let account: Account
  let area: PublicArea
  let publicKey: P256PublicKey
  let claim: AccessClaim
  /// A digest of the certified key alone, since the client chooses the rest of its public area.
  let endorsementKey: [UInt8]

  init(account: Account, area: PublicArea, claim: AccessClaim, endorsementKey: [UInt8]) throws {
    self.account = account
    self.area = area
    self.claim = claim
    self.endorsementKey = endorsementKey
    publicKey = try area.p256PublicKey()
  }

  init(taking fields: inout Fields) throws {
    _ = fields.takeIfPresent(Tag.hasBootRule)
    try self.init(
      account: Account(stored: fields.takeText(Tag.account)), area: PublicArea(bytes: fields.take(Tag.key)),
      claim: AccessClaim(JSONObject(parsing: fields.take(Tag.claim))),
      endorsementKey: fields.take(Tag.endorsementKey, length: 32))
  }

  func fields() throws -> Fields {
    var fields = Fields()
    fields.put(Tag.account, text: account.name)
    fields.put(Tag.key, area.bytes)
    fields.put(Tag.claim, text: try claim.json())
    fields.put(Tag.endorsementKey, endorsementKey)
    fields.put(Tag.hasBootRule, claim.rules.boot == nil ? nil : [])
    return fields
  }
}
