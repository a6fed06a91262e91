import EnclaveCoding
import FoundationEssentials

/// A passkey's challenge, filed under its SHA-256: one that is waiting for its response, or one that is spent.
struct Ceremony: Sendable {
  static let lifetime: Duration = .seconds(600)
  /// How long a challenge that someone else made stays spent.
  private static let secondsKeptSpent: Double = 30 * 86_400
  private static let secondsKeptAfterExpiry: Double = 3600

  let isLogin: Bool
  let relyingParty: String
  /// Nil where any account may log in.
  let account: Account?
  let requiresVerification: Bool
  let expiry: Date
  var isSpent: Bool = false

  static func name(of challenge: [UInt8]) throws -> String { try HashAlgorithm.sha256.hash(challenge).hex }
}

extension Transaction {
  /// Spends the response's challenge. Returns its ceremony, or nil if it is `given`, and the caller's own.
  mutating func spendChallenge(
    of client: ClientData, _ authenticator: AuthenticatorData, given: Data?, isLogin: Bool, at site: RelyingParty,
    time: Date
  ) async throws -> Ceremony? {
    let again = "Begin again, for a new challenge."
    guard given?.elementsEqual(client.challenge) != false else {
      throw Refusal.wrongChallenge.error("The passkey answered another challenge.", hint: again)
    }
    let name = try Ceremony.name(of: client.challenge)
    guard var ceremony = try await get(Ceremony.self, name) else {
      guard given?.isEmpty == false else {
        throw Refusal.unknownChallenge.error(
          "This registry has no such challenge.", cause: .passkeyChallenge, hint: again)
      }
      try put(Ceremony(spentAt: time, isLogin: isLogin, relyingParty: site.id), name)
      return nil
    }
    guard !ceremony.isSpent else {
      throw Refusal.challengeUsed.error(
        "The challenge has been answered before.", cause: .passkeyChallenge, hint: again)
    }
    // As with an enrollment's, a clock that has gone back must not keep it open.
    guard (0...2 * (Ceremony.lifetime / .seconds(1))).contains(ceremony.expiry.timeIntervalSince(time)) else {
      throw Refusal.challengeExpired.error(
        "The challenge lasted \(Ceremony.lifetime.inWords), and has expired.", cause: .passkeyChallenge, hint: again)
    }
    guard ceremony.isLogin == isLogin, ceremony.relyingParty == site.id else {
      throw Refusal.wrongChallenge.error("The challenge was made for another ceremony or relying party.", hint: again)
    }
    if ceremony.requiresVerification { try authenticator.requireVerified() }
    ceremony.isSpent = true
    try put(ceremony, name)
    return ceremony
  }
}

extension Ceremony: Stored {
  private enum Tag {
    static let isLogin: UInt8 = 1
    static let relyingParty: UInt8 = 2
    static let account: UInt8 = 3
    static let requiresVerification: UInt8 = 4
    static let expiry: UInt8 = 5
    static let isSpent: UInt8 = 6
  }

  static let prefix: String = "ceremony"
  static let remedy: (hint: String, cause: EnclaveError.Cause?) = ("Begin again, for a new challenge.", nil)

  var prunableAt: Date? { Date(seconds: expiry.seconds) + Self.secondsKeptAfterExpiry }

  fileprivate init(spentAt time: Date, isLogin: Bool, relyingParty: String) {
    self.init(
      isLogin: isLogin, relyingParty: relyingParty, account: nil, requiresVerification: false,
      expiry: time + Self.secondsKeptSpent, isSpent: true)
  }

  init(taking fields: inout Fields) throws {
    try self.init(
      isLogin: fields.takeIfPresent(Tag.isLogin) != nil, relyingParty: fields.takeText(Tag.relyingParty),
      account: fields.takeTextIfPresent(Tag.account).map(Account.init(stored:)),
      requiresVerification: fields.takeIfPresent(Tag.requiresVerification) != nil, expiry: fields.takeTime(Tag.expiry),
      isSpent: fields.takeIfPresent(Tag.isSpent) != nil)
  }

  func fields() -> Fields {
    var fields = Fields()
    fields.put(Tag.isLogin, isLogin ? [] : nil)
    fields.put(Tag.relyingParty, text: relyingParty)
    fields.put(Tag.account, text: account?.name)
    fields.put(Tag.requiresVerification, requiresVerification ? [] : nil)
    fields.put(Tag.expiry, time: expiry)
    fields.put(Tag.isSpent, isSpent ? [] : nil)
    return fields
  }
}
