import EnclaveCoding
import EnclavePKI
import FoundationEssentials

extension Verifier {
  /// What a registry holds.
  public struct Listing: Sendable {
    /// By account and then by age.
    public let enrollments: [Enrollment]
    /// By account and then by public id.
    public let tokens: [OTPToken]
    /// By account and then by age.
    public let passkeys: [Passkey]
    /// When each endorsement key that enrols nowhere was revoked, by its hash.
    public let revokedEndorsementKeys: [String: Date]
    /// What is wrong with each record that is damaged, or is a later release's, by its key in the storage. Whose they
    /// are cannot be known, so no filter leaves one out. Whatever rests on one is refused.
    public let unreadable: [String: EnclaveError]
    /// Where the next page starts, or nil after the last.
    public let next: String?

    /// The keys of the enrollments that are active now, as a JSON Web Key Set. Each `kid` is the enrollment's ID.
    public var jwkSetRepresentation: String {
      P256PublicKey.jwkSet(of: enrollments.filter { $0.state(at: .now) == .active }.map(\.publicKey))
    }
  }

  /// What a listing is narrowed to. Each part that is given must fit.
  public struct Filter: Sendable {
    /// What a registry lists.
    public enum Kind: String, CaseIterable, Sendable {
      /// A revoked endorsement key.
      case endorsement
      /// An enrollment.
      case key
      /// A passkey.
      case passkey
      /// An OTP token.
      case token
    }

    /// Whether it would be accepted.
    public enum State: String, CaseIterable, Sendable {
      /// It would.
      case active
      /// Not until it is enrolled again.
      case expired
      /// Never again.
      case revoked
    }

    let account: String?
    let kind: Kind?
    let state: State?
    let endorsementKey: String?

    /// `endorsementKey` is as ``Enrollment/endorsementKey`` gives it.
    public init(account: String? = nil, kind: Kind? = nil, state: State? = nil, endorsementKey: String? = nil) {
      self.account = account
      self.kind = kind
      self.state = state
      self.endorsementKey = endorsementKey
    }
  }

  private static let kinds: [any Stored.Type] = [
    Enrollment.self, StoredToken.self, Account.self, PendingChallenge.self, SeenRequest.self, PruningMark.self,
    PrunedSpans.self, Passkey.self, PasskeyUser.self, Ceremony.self, RevokedEndorsement.self, Admission.self,
    RegistryKeyMark.self,
  ]

  /// All that one account has, or all accounts, and the records of any kind that cannot be read, listed or not.
  package func listing(account: String?) async throws -> Listing {
    try await listing(Filter(account: account), in: [""], after: "", limit: .max)
  }

  /// One page of what fits a filter. Pages follow the order of the IDs, so what is added meanwhile shifts nothing.
  ///
  /// - Parameters:
  ///   - filter: What to list.
  ///   - after: The ``Listing/next`` of the page before.
  ///   - limit: The most that the page may hold.
  /// - Returns: The page. Of what cannot be read, it has only the records that it passed.
  public func listing(matching filter: Filter = Filter(), after: String? = nil, limit: Int = .max) async throws
    -> Listing
  {
    guard limit > 0 else { throw EnclaveError(.invalidArgument, "A page holds at least one record.") }
    if let after, !Filter.Kind.allCases.contains(where: { after.hasPrefix($0.prefix) }) || after.printable != after {
      throw EnclaveError(.invalidArgument, "That is not where a page starts.", hint: "Give what the page before gave.")
    }
    let prefixes = (filter.kind.map { [$0] } ?? Filter.Kind.allCases).map(\.prefix).sorted()
    return try await listing(filter, in: prefixes, after: after ?? "", limit: limit)
  }

  private func listing(_ filter: Filter, in prefixes: [String], after: String, limit: Int) async throws -> Listing {
    let (account, hash) = (
      try filter.account.map(Account.init(_:)), try filter.endorsementKey.map(RevokedEndorsement.hash)
    )
    let time = now()
    func fits(_ item: any Listed) -> Bool {
      (account == nil || item.holder == account) && (hash == nil || item.endorsementHash == hash)
        && (filter.state == nil || item.state(at: time) == filter.state)
    }
    try await storage.requireWhole()
    var (found, unreadable): ([any Listed], [String: EnclaveError]) = ([], [:])
    var (last, next): (String?, String?)
    for prefix in prefixes where next == nil {
      try await storage.scan(prefix, after: after) { page in
        for record in page {
          do {
            guard let item = try Self.read(record) as? any Listed, fits(item) else { continue }
            if found.count == limit {
              next = last
              return false
            }
            found.append(item)
            last = record.key
          } catch let error as EnclaveError where error.code == .malformedInput || error.code == .newerFormat {
            unreadable[record.key] = error
          }
        }
        return true
      }
    }
    let revoked = found.compactMap { $0 as? RevokedEndorsement }.map { ($0.hash.hex, $0.time) }
    return Listing(
      enrollments: found.compactMap { $0 as? Enrollment }.listed(for: nil),
      tokens: found.compactMap { $0 as? StoredToken }.listed(for: nil),
      passkeys: found.compactMap { $0 as? Passkey }.sorted {
        ($0.account, $0.registered) < ($1.account, $1.registered)
      },
      revokedEndorsementKeys: Dictionary(revoked, uniquingKeysWith: min), unreadable: unreadable, next: next)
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

extension Verifier.Filter.Kind {
  fileprivate var prefix: String {
    switch self {
    case .endorsement: RevokedEndorsement.key("")
    case .key: Enrollment.key("")
    case .passkey: Passkey.key("")
    case .token: StoredToken.key("")
    }
  }
}

/// What a filter asks of a record.
private protocol Listed {
  var holder: Account? { get }
  var endorsementHash: [UInt8]? { get }
  func state(at time: Date) -> Verifier.Filter.State
}

extension Enrollment: Listed {
  fileprivate var holder: Account? { candidate.account }
  fileprivate var endorsementHash: [UInt8]? { candidate.endorsementKey }

  package func state(at time: Date) -> Verifier.Filter.State {
    revoked != nil ? .revoked : time < expires ? .active : .expired
  }
}

extension StoredToken: Listed {
  fileprivate var holder: Account? { account }
  fileprivate var endorsementHash: [UInt8]? { nil }

  fileprivate func state(at _: Date) -> Verifier.Filter.State { token.revoked == nil ? .active : .revoked }
}

extension Passkey: Listed {
  fileprivate var holder: Account? { owner }
  fileprivate var endorsementHash: [UInt8]? { nil }

  fileprivate func state(at _: Date) -> Verifier.Filter.State { revoked == nil ? .active : .revoked }
}

extension RevokedEndorsement: Listed {
  fileprivate var holder: Account? { nil }
  fileprivate var endorsementHash: [UInt8]? { hash }

  fileprivate func state(at _: Date) -> Verifier.Filter.State { .revoked }
}
