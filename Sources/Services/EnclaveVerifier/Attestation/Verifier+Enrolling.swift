import EnclaveCoding
import EnclaveEnrollment
import EnclaveTPMStructures
import FoundationEssentials

extension Verifier {
  /// Checks an enrollment request, and makes a challenge that only its TPM can answer, within ten minutes.
  ///
  /// - Parameters:
  ///   - request: The client's first message.
  ///   - roots: The makers to trust.
  ///   - account: Whose the key is, if you have authenticated the user yourself. Without it the request needs a
  ///     passkey's assertion, or an OTP, which vouches only for an account's first enrollment. All must agree.
  /// - Returns: JSON, for the client.
  public func challenge(_ request: Data, roots: EndorsementRoots, account: String? = nil) async throws -> Data {
    try await challenge(request, roots: roots, account: account, passkey: nil)
  }

  /// The same, where a passkey may vouch for the key, or an inventory says which TPM to expect.
  ///
  /// - Parameters:
  ///   - request: The client's first message.
  ///   - roots: The makers to trust.
  ///   - account: Whose the key must be.
  ///   - endorsementKey: The only one to admit, as ``Enrollment/endorsementKey`` gives it. It vouches for no account.
  ///   - passkey: A browser's answer to ``beginPasskeyApproval(of:at:account:)``. With nil, the request's own counts.
  ///   - requiringVerification: Whether a passkey that vouches must have checked a PIN or a finger.
  /// - Returns: JSON, for the client.
  public func challenge(
    _ request: Data, roots: EndorsementRoots, account: String? = nil, endorsementKey: String? = nil,
    passkey: Data? = nil,
    requiringVerification: Bool = false
  ) async throws -> Data {
    let (vouched, request) = (try account.map(Account.init(_:)), try EnrollmentRequest(parsing: request))
    let assertion = try (passkey ?? request.passkey).map(AssertionResponse.init(parsing:))
    let expected = try endorsementKey.map(RevokedEndorsement.hash)
    try request.check(against: roots, at: now())
    if let expected, case let found = try request.endorsementHash(), found != expected {
      throw Refusal.unexpectedEndorsement.error(
        "The request comes under another endorsement key than the one expected: \(found.hex).",
        hint: "A TPM has a key of each kind. Check that the request uses the kind that the inventory lists.")
    }
    try await prune()
    return try await Transaction.run(on: storage) { transaction in
      var (token, passkey): (StoredToken?, Passkey?)
      if let otp = request.otp { token = try await transaction.spend(otp, of: vouched, under: registryKey) }
      if let assertion {
        passkey = try await transaction.spend(
          assertion, vouchingFor: request.key.p256PublicKey(), of: token?.account ?? vouched,
          requiringVerification: requiringVerification, at: now())
      }
      guard let account = passkey?.owner ?? token?.account ?? vouched else {
        throw Refusal.notVouched.error(
          "Nothing says whose the key is.",
          hint: "Put an OTP or a passkey's assertion in the request, or vouch for the user by naming their account.")
      }
      var pending = try PendingChallenge(
        request, account: account, isVouchedByCaller: vouched != nil, token: token?.token.id, at: now())
      pending.passkey = passkey?.id
      try await transaction.requireRoom(for: pending)
      try transaction.put(pending, pending.challenge.id.hex)
      return try pending.challenge.encoded()
    }
  }

  /// Checks the response to a challenge, and enrols its key. Enrolling a key again renews it.
  ///
  /// - Parameters:
  ///   - response: The client's second message.
  ///   - audience: The name by which clients know this server.
  ///   - lifetime: How long the key's requests are accepted.
  ///   - requirements: What the key's TPM must demand for every signature.
  /// - Returns: The enrollment.
  @discardableResult
  public func accept(
    _ response: Data, audience: String, lifetime: Duration = .seconds(30 * 86_400),
    requiring requirements: Set<Requirement> = []
  ) async throws -> Enrollment {
    try lifetime.requireLifetime(of: "An enrollment")
    let (audience, response) = (try Audience(audience), try EnrollmentResponse(parsing: response))
    return try await Transaction.run(on: storage) { transaction in
      guard var pending = try await transaction.get(PendingChallenge.self, response.challenge.hex) else {
        throw Refusal.unknownChallenge.error(
          "This registry has no such challenge.", hint: "Start again with a new request.")
      }
      let (time, candidate) = (Date(milliseconds: now().milliseconds), pending.candidate)
      try pending.check(response, audience: audience, at: time)
      let unmet = requirements.subtracting(candidate.claim.guarantees).map(\.description).sorted()
      guard unmet.isEmpty else {
        throw Refusal.requirementNotMet.error(
          "The key can sign without: \(unmet.joined(separator: ", ")).",
          hint: "Enrol a key that demands that at every use.")
      }
      try await transaction.requireRoom(for: pending)
      let enrollment = Enrollment(candidate: candidate, enrolled: time, expires: time + lifetime / .seconds(1))
      pending.isUsed = true
      try transaction.put(pending, response.challenge.hex)
      if try await transaction.read(Account.self, candidate.account.digest())?.isNewer != true {
        try transaction.put(candidate.account, candidate.account.digest())
      }
      try transaction.put(enrollment, enrollment.id)
      return enrollment
    }
  }
}

extension Transaction {
  /// Runs for the challenge and again for its response, since an enrollment or a revocation may have come between them.
  fileprivate mutating func requireRoom(for pending: PendingChallenge) async throws {
    let candidate = pending.candidate
    try await requireAdmitted(pending)
    if let token = pending.token { try await get(StoredToken.self, token)?.requireNotRevoked() }
    if let passkey = pending.passkey { try await get(Passkey.self, passkey)?.requireNotRevoked() }
    // Anyone who sees an unspent OTP can use it, so it must not add a key to an account that is in use.
    // A record that cannot be read says that much too.
    if try await read(Account.self, candidate.account.digest()) != nil, !pending.isVouchedByCaller,
      pending.passkey == nil
    {
      throw Refusal.alreadyEnrolled.error(
        "An OTP alone vouches only for an account's first enrollment, and this account has had one.",
        hint: "Authenticate the user, for example by a signed request, and vouch for them by naming their account.")
    }
    guard let earlier = try await get(Enrollment.self, candidate.publicKey.thumbprint) else { return }
    guard earlier.candidate.account == candidate.account else {
      throw Refusal.keyTaken.error("The key belongs to another account.", hint: "Make a key for each account.")
    }
    try earlier.requireNotRevoked()
  }
}
