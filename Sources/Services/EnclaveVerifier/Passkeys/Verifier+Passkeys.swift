import EnclaveCoding
import EnclaveEnrollment
import EnclaveTPMStructures
import FoundationEssentials

extension Verifier {
  /// Starts a registration, for an account that you have authenticated. Its challenge is good once, for ten minutes.
  ///
  /// - Returns: JSON, for the browser's `PublicKeyCredential.parseCreationOptionsFromJSON`.
  public func beginPasskeyRegistration(at site: RelyingParty, account: String) async throws -> Data {
    let account = try Account(account)
    try await prune()
    return try await Transaction.run(on: storage) { transaction in
      let user = try await transaction.get(PasskeyUser.self, account.digest()) ?? PasskeyUser()
      try transaction.put(user, account.digest())
      let known = try await transaction.passkeys(of: user)
      let algorithms: [JSON] = CredentialKey.Algorithm.allCases.map {
        ["type": .string("public-key"), "alg": .integer($0.rawValue)]
      }
      let options: JSON = [
        "rp": ["id": .string(site.id), "name": .string(site.id)],
        "user": ["id": .base64url(user.handle), "name": .string(account.name), "displayName": .string(account.name)],
        "challenge": .base64url(try transaction.newChallenge(isLogin: false, at: site, for: account, time: now())),
        "pubKeyCredParams": .array(algorithms), "timeout": .timeout, "excludeCredentials": site.descriptors(of: known),
        "authenticatorSelection": ["residentKey": .string("preferred"), "userVerification": site.verification],
        "attestation": .string("direct"),
      ]
      return Data(options.text.utf8)
    }
  }

  /// Checks a browser's registration, and stores its passkey.
  ///
  /// - Parameters:
  ///   - response: The JSON of the credential that the browser made.
  ///   - site: What it must have been made for.
  ///   - account: Whose it is.
  ///   - roots: The makers to trust. With them, a passkey whose attestation leads to none is refused.
  ///   - challenge: The challenge, if you made it yourself. It then stays spent for 30 days.
  /// - Returns: The passkey.
  @discardableResult
  public func register(
    passkey response: Data, at site: RelyingParty, account: String, roots: EndorsementRoots? = nil,
    challenge: Data? = nil
  ) async throws -> Passkey {
    let (account, response) = (try Account(account), try RegistrationResponse(parsing: response))
    try site.check(response.credential.client, response.authenticator, type: "webauthn.create")
    let attestation = try response.checkAttestation(against: roots, at: now())
    try await prune()
    return try await Transaction.run(on: storage) { transaction in
      let ceremony = try await transaction.spendChallenge(
        of: response.credential.client, response.authenticator, given: challenge, isLogin: false, at: site, time: now())
      guard ceremony == nil || ceremony?.account == account else {
        throw Refusal.passkeyWrongAccount.error("The challenge was made for another account.")
      }
      var user = try await transaction.get(PasskeyUser.self, account.digest()) ?? PasskeyUser()
      let passkey = try Passkey(
        response, of: account, userHandle: ceremony == nil ? nil : user.handle, at: site, attestation: attestation,
        time: now())
      guard try await transaction.get(Passkey.self, passkey.id) == nil else {
        throw Refusal.passkeyTaken.error("The passkey has been registered before.", hint: "Make a new one.")
      }
      user.passkeys = try await transaction.passkeys(of: user).map(\.id) + [passkey.id]
      guard user.passkeys.count <= PasskeyUser.mostPasskeys else {
        throw EnclaveError(
          .inputTooLarge, "The account has the limit of \(PasskeyUser.mostPasskeys) passkeys.", hint: "Revoke one.")
      }
      try transaction.put(user, account.digest())
      try transaction.put(passkey, passkey.id)
      return passkey
    }
  }

  /// Starts a login. Its challenge is good once, for ten minutes. With no `account`, the browser offers the passkeys
  /// that it can find by itself.
  ///
  /// - Returns: JSON, for the browser's `PublicKeyCredential.parseRequestOptionsFromJSON`.
  public func beginPasskeyLogin(at site: RelyingParty, account: String? = nil) async throws -> Data {
    let account = try account.map(Account.init(_:))
    try await prune()
    return try await Transaction.run(on: storage) { transaction in
      let challenge = try transaction.newChallenge(isLogin: true, at: site, for: account, time: now())
      return Data(try await transaction.requestOptions(challenge, at: site, for: account).text)
    }
  }

  /// Accepts a browser's assertion once.
  ///
  /// - Parameters:
  ///   - response: The JSON of the credential that the browser gave.
  ///   - site: What it must have been made for.
  ///   - account: Whose it must be. Without it, the passkey says who is logging in.
  ///   - challenge: The challenge, if you made it yourself. It then stays spent for 30 days.
  /// - Returns: The passkey, and so its account.
  @discardableResult
  public func check(passkey response: Data, at site: RelyingParty, account: String? = nil, challenge: Data? = nil)
    async throws -> Passkey
  {
    let (account, assertion) = (try account.map(Account.init(_:)), try AssertionResponse(parsing: response))
    try await prune()
    return try await Transaction.run(on: storage) { transaction in
      let ceremony = try await transaction.spendChallenge(
        of: assertion.credential.client, assertion.authenticator, given: challenge, isLogin: true, at: site, time: now()
      )
      let passkey = try await transaction.accept(assertion, of: account, at: site)
      guard let ceremony else { return passkey }
      guard ceremony.account.map({ $0 == passkey.owner }) ?? (account != nil || assertion.userHandle != nil) else {
        throw Refusal.passkeyWrongAccount.error(
          "The passkey is not of the account that began the login, or names none.")
      }
      return passkey
    }
  }

  /// Starts the approval of one enrollment request in a browser. The assertion then vouches for that key alone, within
  /// ten minutes, as the `passkey` of ``challenge(_:roots:account:passkey:requiringVerification:)``.
  ///
  /// - Returns: JSON as for a login, whose member `enrollment` is the key's thumbprint. Show that to the user.
  public func beginPasskeyApproval(of request: Data, at site: RelyingParty, account: String? = nil) async throws -> Data
  {
    let (account, key) = (
      try account.map(Account.init(_:)), try EnrollmentRequest(parsing: request).key.p256PublicKey()
    )
    return try await Transaction.run(on: storage) { transaction in
      let challenge = try PasskeyChallenge.vouching(for: key, at: now())
      var options = try await transaction.requestOptions(challenge, at: site, for: account)
      options.fillIn("enrollment", .string(key.thumbprint))
      return Data(options.text)
    }
  }
}

extension Transaction {
  /// Spends an assertion that vouches for `key`.
  mutating func spend(
    _ assertion: AssertionResponse, vouchingFor key: P256PublicKey, of account: Account?, requiringVerification: Bool,
    at time: Date
  ) async throws -> Passkey {
    let client = assertion.credential.client
    guard let made = try PasskeyChallenge.time(of: client.challenge, vouchingFor: key) else {
      throw Refusal.wrongChallenge.error("The passkey vouched for another key, or for something else.")
    }
    guard abs(made.timeIntervalSince(time)) <= Ceremony.lifetime / .seconds(1) else {
      throw Refusal.challengeExpired.error(
        "The passkey vouched for the key too long ago.", hint: "Check both clocks, and start again with a new request.")
    }
    let site = try await passkey(of: assertion).site(requiresVerification: requiringVerification)
    guard try await get(Ceremony.self, Ceremony.name(of: client.challenge)) == nil else {
      throw Refusal.challengeUsed.error(
        "The passkey's assertion has been used before.", hint: "Start again with a new request.")
    }
    _ = try await spendChallenge(
      of: client, assertion.authenticator, given: Data(client.challenge), isLogin: true, at: site, time: time)
    return try await accept(assertion, of: account, at: site)
  }

  /// Checks all but the challenge, and notes the new counter.
  mutating func accept(_ assertion: AssertionResponse, of account: Account?, at site: RelyingParty)
    async throws -> Passkey
  {
    var passkey = try await passkey(of: assertion)
    try passkey.accept(assertion, at: site, of: account)
    try put(passkey, passkey.id)
    return passkey
  }

  mutating func passkey(of assertion: AssertionResponse) async throws -> Passkey {
    guard let passkey = try await get(Passkey.self, Passkey.id(of: assertion.credential.id)) else {
      throw Refusal.unknownPasskey.error("The passkey is not registered.", hint: "Register it first.")
    }
    return passkey
  }

  /// By its ID, or else by its credential ID.
  mutating func passkey(named name: String) async throws -> Passkey? {
    if let id = [UInt8](hex: name), id.count == 32, let passkey = try await get(Passkey.self, id.hex) { return passkey }
    guard let credential = [UInt8](base64: name) else { return nil }
    return try await get(Passkey.self, Passkey.id(of: credential))
  }

  /// Those in force. A damaged one can never log in, and must not keep the others from it.
  fileprivate mutating func passkeys(of user: PasskeyUser?) async throws -> [Passkey] {
    var found: [Passkey] = []
    for id in user?.passkeys ?? [] {
      guard let record = try await read(Passkey.self, id) else { continue }
      if record.isNewer { _ = try record.get() }
      if case .success(let passkey) = record, passkey.revoked == nil { found.append(passkey) }
    }
    return found
  }

  fileprivate mutating func newChallenge(isLogin: Bool, at site: RelyingParty, for account: Account?, time: Date) throws
    -> [UInt8]
  {
    let challenge = try randomBytes(count: 32)
    let ceremony = Ceremony(
      isLogin: isLogin, relyingParty: site.id, account: account, requiresVerification: site.requiresVerification,
      expiry: time + Ceremony.lifetime / .seconds(1))
    try put(ceremony, Ceremony.name(of: challenge))
    return challenge
  }

  fileprivate mutating func requestOptions(_ challenge: [UInt8], at site: RelyingParty, for account: Account?)
    async throws -> JSONObject
  {
    var (options, known): (JSONObject, [Passkey]) = (JSONObject(), [])
    if let account { known = try await passkeys(of: get(PasskeyUser.self, account.digest())) }
    options.fillIn("challenge", .base64url(challenge))
    options.fillIn("timeout", .timeout)
    options.fillIn("rpId", .string(site.id))
    options.fillIn("allowCredentials", site.descriptors(of: known))
    options.fillIn("userVerification", site.verification)
    return options
  }
}

extension RelyingParty {
  fileprivate var verification: JSON { .string(requiresVerification ? "required" : "preferred") }

  fileprivate func descriptors(of passkeys: [Passkey]) -> JSON {
    .array(
      passkeys.filter { $0.relyingParty == id }.map {
        [
          "type": .string("public-key"), "id": .base64url($0.credentialID),
          "transports": .array($0.transports.map(JSON.string)),
        ]
      })
  }
}

extension JSON {
  /// In milliseconds: half of a challenge's life, which leaves time for the answer to arrive.
  fileprivate static let timeout: JSON = .integer(Int(Ceremony.lifetime / .milliseconds(2)))
}
