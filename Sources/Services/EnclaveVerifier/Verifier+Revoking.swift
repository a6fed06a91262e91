import EnclaveCoding
import FoundationEssentials

extension Verifier {
  /// What one call revoked, less what had been revoked before.
  public struct Revocation: Sendable {
    /// The keys.
    public let enrollments: [Enrollment]
    /// The OTP tokens.
    public let tokens: [OTPToken]
    /// The passkeys.
    public let passkeys: [Passkey]
    /// Whether the TPMs concerned could enrol again, or still have a key: after an account, or under another kind of
    /// endorsement key.
    public let mayEnrollAgain: Bool
  }

  /// Refuses a key, an OTP token or a passkey for good. Throws `notFound` if there is none, and does nothing a second time.
  ///
  /// - Parameter id: An enrollment's ID, a token's public id, or a passkey's ID. Failing those, a credential ID in base64url.
  public func revoke(_ id: String) async throws {
    try await Transaction.run(on: storage) { transaction in
      if Enrollment.isID(id), let enrollment = try await transaction.get(Enrollment.self, id) {
        try transaction.put(revoked(enrollment) ?? enrollment, id)
      } else if let id = OTPToken.publicID(id.utf8), let token = try await transaction.get(StoredToken.self, id) {
        try transaction.put(revoked(token) ?? token, id)
      } else if let passkey = try await transaction.passkey(named: id) {
        try transaction.put(revoked(passkey) ?? passkey, passkey.id)
      } else {
        throw EnclaveError(
          .notFound, "The registry has no enrollment, token or passkey with that ID.", cause: .noSuchRecord,
          hint: "Check the ID.")
      }
    }
  }

  /// Revokes every key, token and passkey of an account, and ends its open challenges. You may vouch for it again.
  ///
  /// It reads the whole registry. If it is cut short, call it again.
  ///
  /// - Parameter account: Whose. Throws `notFound` if the registry has nothing of it.
  /// - Returns: What was revoked.
  @discardableResult
  public func revoke(account: String) async throws -> Revocation {
    let account = try Account(account)
    try await storage.requireWhole()
    var (isKnown, pass) = (false, RegistryPass(storage))
    func isOwned(by owner: Account?) -> Bool {
      if owner == account { isKnown = true }
      return owner == account
    }
    // First what can vouch, then what it has vouched for, so that nothing can slip in behind the scans.
    let tokens = try await pass.update(each: StoredToken.self) { isOwned(by: $0.account) ? revoked($0) : nil }
    try await pass.update(each: Ceremony.self) { ceremony in
      var ended = ceremony
      ended.isSpent = true
      return isOwned(by: ceremony.account) && !ceremony.isSpent ? ended : nil
    }
    let passkeys = try await pass.update(each: Passkey.self) { isOwned(by: $0.owner) ? revoked($0) : nil }
    try await pass.update(each: PendingChallenge.self) { pending in
      var ended = pending
      ended.isUsed = true
      return isOwned(by: pending.candidate.account) && !pending.isUsed ? ended : nil
    }
    let keys = try await pass.update(each: Enrollment.self) { isOwned(by: $0.candidate.account) ? revoked($0) : nil }
    try pass.finish()
    guard isKnown else {
      throw EnclaveError(
        .notFound, "The registry has nothing of that account.", cause: .noSuchRecord, hint: "Check its name.")
    }
    return Revocation(enrollments: keys, tokens: tokens.map(\.token), passkeys: passkeys, mayEnrollAgain: true)
  }

  /// Revokes every key that was enrolled under an endorsement key, which then enrols nowhere, for good.
  ///
  /// A TPM has one of each kind, so see ``admit(only:)``. It reads the whole registry. If it is cut short, call it again.
  ///
  /// - Parameter endorsementKey: As ``Enrollment/endorsementKey`` gives it. It need never have enrolled.
  /// - Returns: What was revoked.
  @discardableResult
  public func revoke(endorsementKey: String) async throws -> Revocation {
    let hash = try RevokedEndorsement.hash(endorsementKey)
    let admission = try await Transaction.run(on: storage) { transaction in
      if try await transaction.read(RevokedEndorsement.self, hash.hex) == nil {
        try transaction.put(RevokedEndorsement(hash: hash, time: now()), hash.hex)
      }
      return try? await transaction.read(Admission.self, Admission.name)?.get()
    }
    var (earliest, isKnown, pass) = (Date.distantFuture, false, RegistryPass(storage))
    let keys = try await pass.update(each: Enrollment.self) { enrollment in
      let isThisTPMs = enrollment.candidate.endorsementKey == hash
      if isThisTPMs || enrollment.state(at: now()) == .active { earliest = min(earliest, enrollment.enrolled) }
      if isThisTPMs { isKnown = true }
      return isThisTPMs ? revoked(enrollment) : nil
    }
    try pass.finish()
    // What enrolled before the registry admitted one kind may be this TPM under another, as may a hash that never enrolled.
    let isSoleKind = admission.map { $0.kind != nil && $0.since <= earliest } ?? false
    return Revocation(enrollments: keys, tokens: [], passkeys: [], mayEnrollAgain: !(isSoleKind && isKnown))
  }

  // Each gives nil for one that has been revoked before.

  private func revoked(_ enrollment: Enrollment) -> Enrollment? {
    var changed = enrollment
    changed.revoked = now()
    return enrollment.revoked == nil ? changed : nil
  }

  private func revoked(_ token: StoredToken) -> StoredToken? {
    var changed = token
    changed.revoke(at: now())
    return token.token.revoked == nil ? changed : nil
  }

  private func revoked(_ passkey: Passkey) -> Passkey? {
    var changed = passkey
    changed.revoked = now()
    return passkey.revoked == nil ? changed : nil
  }
}
