import EnclaveCoding
import FoundationEssentials

extension Verifier {
  /// What a registry holds.
  public struct Listing: Sendable {
    /// Expired and revoked ones included, by account and then by age.
    public let enrollments: [Enrollment]
    /// Revoked ones included, by account and then by public id.
    public let tokens: [OTPToken]
    /// Revoked ones included, by account and then by age.
    public let passkeys: [Passkey]
    /// What is wrong with each record that is damaged, or is a later release's, by its key in the storage. Whose they
    /// are cannot be known, so every listing has them all. Whatever rests on one is refused.
    public let unreadable: [String: EnclaveError]
  }

  private static let kinds: [any Stored.Type] = [
    Enrollment.self, StoredToken.self, Account.self, PendingChallenge.self, SeenRequest.self, PruningMark.self,
    PrunedSpans.self, Passkey.self, PasskeyUser.self, Ceremony.self,
  ]

  /// The enrollments, tokens and passkeys of one account or of all, and the records of any kind that cannot be read.
  public func listing(account: String? = nil) async throws -> Listing {
    let account = try account.map(Account.init(_:))
    var (readable, unreadable): ([any Stored], [String: EnclaveError]) = ([], [:])
    for record in try await storage.records(withPrefix: "") {
      do {
        readable.append(try Self.read(record))
      } catch let error as EnclaveError where error.code == .malformedInput || error.code == .newerFormat {
        unreadable[record.key] = error
      }
    }
    return Listing(
      enrollments: readable.compactMap { $0 as? Enrollment }.listed(for: account),
      tokens: readable.compactMap { $0 as? StoredToken }.listed(for: account),
      passkeys: readable.compactMap { $0 as? Passkey }.filter { account == nil || $0.owner == account }
        .sorted { ($0.account, $0.registered) < ($1.account, $1.registered) },
      unreadable: unreadable)
  }

  private static func read(_ record: RegistryRecord) throws -> any Stored {
    guard let kind = kinds.first(where: { record.key.hasPrefix($0.key("")) }) else {
      throw EnclaveError(
        .newerFormat, "The registry's record \(record.key.printable) is of a kind that this release does not know.",
        hint: "Upgrade to use it.")
    }
    return try kind.init(key: record.key, value: record.value)
  }
}
