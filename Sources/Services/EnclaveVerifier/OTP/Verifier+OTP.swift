import EnclaveCoding
import EnclaveEnrollment
import FoundationEssentials

extension Verifier {
  /// Accepts a Yubico OTP once. It may be in either letter case, be typed under a keyboard layout such as Dvorak or
  /// Colemak, or end the URL that a key gives by NFC.
  ///
  /// - Parameters:
  ///   - otp: What the key typed.
  ///   - account: Whose it must be, where it is a second factor. Without it, the OTP says who is logging in.
  /// - Returns: The token, and so its account.
  @discardableResult
  public func check(otp: SecretBytes, account: String? = nil) async throws -> OTPToken {
    let (account, otp) = (try account.map(Account.init(_:)), try TypedOTP(parsing: otp))
    return try await Transaction.run(on: storage) { try await $0.spend(otp, of: account, under: registryKey).token }
  }

  /// Gives an account all the tokens in a CSV file, or none. Throws `alreadyExists` for a public id that is known, so
  /// that adding a token again never lowers its counter.
  ///
  /// - Parameters:
  ///   - csv: As `ykman` writes it: serial, public id, private id, AES key and further columns. Or the log of
  ///     Yubico's Personalization Tool. Up to 1 MiB.
  ///   - account: Whose they are.
  /// - Returns: The tokens.
  @discardableResult
  public func addTokens(csv: SecretBytes, account: String) async throws -> [OTPToken] {
    let (account, rows) = (try Account(account), try TokenCSV.rows(in: csv))
    return try await Transaction.run(on: storage, likely: rows.map { StoredToken.key($0.id) }) { transaction in
      _ = try await transaction.keyMark(matching: registryKey)
      var added: [OTPToken] = []
      let time = Date(milliseconds: now().milliseconds)
      for row in rows {
        guard try await transaction.get(StoredToken.self, row.id) == nil else {
          throw EnclaveError(
            .alreadyExists, "The registry already has the token \(row.id), from line \(row.line). Nothing was added.",
            hint: "Leave that line out. A key that is set up anew needs a new public id.")
        }
        let token = OTPToken(id: row.id, account: account.name, serial: row.serial, added: time)
        let stored = StoredToken(token: token, secrets: row.secrets)
        try transaction.put(registryKey.flatMap(stored.sealed) ?? stored, row.id)
        added.append(token)
      }
      return added
    }
  }

  /// The tokens of one account or of all, revoked ones included, by account and then by public id.
  ///
  /// Throws if one cannot be read. ``listing(matching:after:limit:)`` gives the rest.
  public func tokens(account: String? = nil) async throws -> [OTPToken] {
    let account = try account.map(Account.init(_:))
    return try await storage.all(StoredToken.self).listed(for: account)
  }
}

extension Transaction {
  /// Spends the one reading that a token's key and private id bear out. The tokens of other readings are not touched.
  mutating func spend(_ typed: TypedOTP, of account: Account?, under key: RegistryKey?) async throws -> StoredToken {
    var firstKnown: Result<StoredToken, EnclaveError>?
    for otp in typed.readings {
      guard let found = try await read(StoredToken.self, otp.publicID) else { continue }
      firstKnown = firstKnown ?? found
      guard case .success(var token) = found, let contents = try token.contents(of: otp, under: key) else { continue }
      try token.spend(contents, of: account)
      try put(token, otp.publicID)
      return token
    }
    guard let token = try firstKnown?.get() else {
      throw Refusal.otpUnknownToken.error(
        "No token has the OTP's public id.",
        hint: "Add the token to the registry. Only Yubico can check a key's factory settings.")
    }
    try token.requireNotRevoked()
    throw StoredToken.invalidOTP
  }
}

extension [StoredToken] {
  func listed(for account: Account?) -> [OTPToken] {
    filter { account == nil || $0.account == account }.map(\.token).sorted { ($0.account, $0.id) < ($1.account, $1.id) }
  }
}
