import EnclaveCoding
import EnclaveEnrollment
import EnclaveTPMStructures

/// A key, what guards it, which TPM holds it and whose it is: what a challenge is for, and what an enrollment keeps.
struct Candidate: Sendable {
  private enum Tag {
    static let account: UInt8 = 1
    static let key: UInt8 = 2
    static let claim: UInt8 = 3
    static let endorsementKey: UInt8 = 4
  }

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
    return fields
  }
}
