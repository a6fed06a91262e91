import EnclaveCoding
import EnclaveEnrollment
import FoundationEssentials

/// A WebAuthn credential that a registry knows: a FIDO2 security key's, a phone's or a password manager's.
public struct Passkey: Sendable {
  /// The authenticator's own name for it.
  public let credentialID: Data
  /// The SHA-256 of that, in hex. An authenticator could choose a name that is also an enrollment's ID, but not this.
  public let id: String
  /// The account that it belongs to.
  public let account: String
  /// The ID of the relying party that it is for.
  public let relyingParty: String
  /// The format whose statement was checked: `packed`, `fido-u2f`, `tpm` or `none`.
  public let attestation: String
  /// When it was registered.
  public let registered: Date
  /// When it was revoked, if it was.
  public internal(set) var revoked: Date?
  /// Whether a PIN or a finger was checked at its latest use.
  public var wasVerified: Bool { flags.contains(.verified) }
  /// Whether it had a copy elsewhere at its latest use, as a synced passkey has.
  public var isBackedUp: Bool { flags.contains(.backedUp) }

  package var algorithm: String { key.name }
  /// The AAGUID, which only an attestation that leads to a root proves.
  package let model: [UInt8]
  package private(set) var counter: UInt32
  let transports: [String]
  /// Nil where the server made its own options.
  let userHandle: [UInt8]?
  private let origin: String
  private let key: CredentialKey
  private var flags: AuthenticatorData.Flags

  var owner: Account { Account(stored: account) }

  static func id(of credential: some DataProtocol) throws -> String { try HashAlgorithm.sha256.hash(credential).hex }

  init(
    _ response: RegistrationResponse, of owner: Account, userHandle: [UInt8]?, at site: RelyingParty,
    attestation: String,
    time: Date
  ) throws {
    (credentialID, id) = (Data(response.attested.id), try Self.id(of: response.attested.id))
    (account, self.userHandle) = (owner.name, userHandle)
    (relyingParty, origin) = (site.id, response.credential.client.origin)
    (self.attestation, model, transports) = (attestation, response.attested.model, response.transports)
    (key, flags, counter) = (response.attested.key, response.authenticator.flags, response.authenticator.counter)
    registered = Date(milliseconds: time.milliseconds)
  }

  /// Where it may vouch for a key or a request: on the page that registered it, or outside any browser.
  func site(requiresVerification: Bool) throws -> RelyingParty {
    try RelyingParty(
      id: relyingParty, origins: [origin, PasskeyChallenge.ownOrigin], requiresVerification: requiresVerification)
  }

  func requireNotRevoked() throws {
    guard revoked == nil else { throw Refusal.revoked.error("The passkey has been revoked.", hint: "Use another.") }
  }

  /// All of 7.2 but the challenge.
  mutating func accept(_ assertion: AssertionResponse, at site: RelyingParty, of expected: Account?) throws {
    let (client, authenticator) = (assertion.credential.client, assertion.authenticator)
    try site.check(client, authenticator, type: "webauthn.get")
    guard site.id == relyingParty else {
      throw Refusal.wrongRelyingParty.error("The passkey was registered for another relying party.")
    }
    guard key.signed(authenticator.bytes + client.hash, as: assertion.signature) else {
      throw Refusal.badSignature.error("The response was changed, or its passkey did not sign it.")
    }
    try requireNotRevoked()
    let hasOtherHandle = userHandle != nil && assertion.userHandle != nil && assertion.userHandle != userHandle
    guard expected == nil || expected == owner, !hasOtherHandle else {
      throw Refusal.passkeyWrongAccount.error("The passkey belongs to another account.")
    }
    guard authenticator.flags.contains(.backupEligible) == flags.contains(.backupEligible) else {
      throw Refusal.backupState.error("Whether the passkey can be backed up has changed since it was registered.")
    }
    // An authenticator that keeps no counter always says zero.
    guard authenticator.counter > counter || (authenticator.counter == 0 && counter == 0) else {
      throw Refusal.counterWentBack.error(
        "The passkey's counter has not gone up, so it may have been copied.", hint: "If that happens again, revoke it.")
    }
    (counter, flags) = (authenticator.counter, authenticator.flags)
  }
}

extension Passkey: Stored {
  private enum Tag {
    static let credential: UInt8 = 1
    static let account: UInt8 = 2
    static let userHandle: UInt8 = 3
    static let relyingParty: UInt8 = 4
    static let origin: UInt8 = 5
    static let key: UInt8 = 6
    static let flags: UInt8 = 7
    static let counter: UInt8 = 8
    static let attestation: UInt8 = 9
    static let model: UInt8 = 10
    static let transports: UInt8 = 11
    static let registered: UInt8 = 12
    static let revoked: UInt8 = 13
  }

  static let prefix: String = "passkey"

  init(taking fields: inout Fields) throws {
    credentialID = Data(try fields.take(Tag.credential))
    id = try Self.id(of: credentialID)
    account = try fields.takeText(Tag.account)
    userHandle = fields.takeIfPresent(Tag.userHandle)
    relyingParty = try fields.takeText(Tag.relyingParty)
    origin = try fields.takeText(Tag.origin)
    key = try CredentialKey(fields.take(Tag.key))
    flags = AuthenticatorData.Flags(rawValue: try fields.take(Tag.flags, length: 1).first ?? 0)
    counter = try fields.takeNumber(Tag.counter)
    attestation = try fields.takeText(Tag.attestation)
    model = try fields.take(Tag.model, length: 16)
    transports = try fields.takeText(Tag.transports).split(separator: " ").map(String.init)
    registered = try fields.takeTime(Tag.registered)
    revoked = fields.takeTimeIfPresent(Tag.revoked)
  }

  func fields() -> Fields {
    var fields = Fields()
    fields.put(Tag.credential, Array(credentialID))
    fields.put(Tag.account, text: account)
    fields.put(Tag.userHandle, userHandle)
    fields.put(Tag.relyingParty, text: relyingParty)
    fields.put(Tag.origin, text: origin)
    fields.put(Tag.key, key.encoded)
    fields.put(Tag.flags, [flags.rawValue])
    fields.put(Tag.counter, number: counter)
    fields.put(Tag.attestation, text: attestation)
    fields.put(Tag.model, model)
    fields.put(Tag.transports, text: transports.joined(separator: " "))
    fields.put(Tag.registered, time: registered)
    fields.put(Tag.revoked, time: revoked)
    return fields
  }
}

/// An account as authenticators know it, with the IDs of the passkeys that were in force when it last got one.
struct PasskeyUser: Stored {
  static let prefix: String = "passkey-user"
  static let mostPasskeys: Int = 64

  /// Random, since authenticators show it to whoever holds them.
  let handle: [UInt8]
  var passkeys: [String] = []

  func fields() -> Fields {
    var fields = Fields()
    fields.put(1, handle)
    fields.put(2, text: passkeys.joined(separator: " "))
    return fields
  }
}

extension PasskeyUser {
  init() throws { self.init(handle: try randomBytes(count: 32)) }

  init(taking fields: inout Fields) throws {
    self.init(handle: try fields.take(1), passkeys: try fields.takeText(2).split(separator: " ").map(String.init))
  }
}
