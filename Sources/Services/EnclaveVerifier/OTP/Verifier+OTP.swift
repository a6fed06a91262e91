import EnclaveCoding
import EnclaveEnrollment
import FoundationEssentials

extension Verifier {
  /// Accepts a Yubico OTP once. It may be in either letter case, or end the URL that a key gives by NFC.
  ///
  /// - Parameters:
  ///   - otp: What the key typed.
  ///   - account: Whose it must be, where it is a second factor. Without it, the OTP says who is logging in.
  /// - Returns: The token, and so its account.
  @discardableResult
  public func check(otp: SecretBytes, account: String? = nil) async throws -> OTPToken {
    let (account, otp) = (try account.map(Account.init(_:)), try YubicoOTP(parsing: otp))
    return try await Transaction.run(on: storage) { try await $0.spend(otp, of: account).token }
  }

  /// Gives an account all the tokens in a CSV file, or none. Throws `alreadyExists` for a public id that is known, so
  /// that adding a token again never lowers its counter.
  ///
  /// - Parameters:
  ///   - csv: As `ykman` writes it: serial, public id, private id, AES key and further columns. Up to 1 MiB.
  ///   - account: Whose they are.
  /// - Returns: The tokens.
  @discardableResult
  public func addTokens(csv: SecretBytes, account: String) async throws -> [OTPToken] {
    let (account, rows) = (try Account(account), try TokenCSV.rows(in: csv))
    return try await Transaction.run(on: storage) { transaction in
      var added: [OTPToken] = []
      let time = Date(milliseconds: now().milliseconds)
      for row in rows {
        guard try await transaction.get(StoredToken.self, row.id) == nil else {
          throw EnclaveError(
            .alreadyExists, "The registry already has the token \(row.id), from line \(row.line). Nothing was added.",
            hint: "Leave that line out. A key that is set up anew needs a new public id.")
        }
        let token = OTPToken(id: row.id, account: account.name, serial: row.serial, added: time)
        try transaction.put(StoredToken(token: token, secrets: row.secrets), row.id)
        added.append(token)
      }
      return added
    }
  }

  /// The tokens of one account or of all, revoked ones included, by account and then by public id.
  public func tokens(account: String? = nil) async throws -> [OTPToken] {
    let account = try account.map(Account.init(_:))
    return try await storage.all(StoredToken.self).filter { account == nil || $0.account == account }.map(\.token)
      .sorted { ($0.account, $0.id) < ($1.account, $1.id) }
  }
}

extension Transaction {
  mutating func spend(_ otp: YubicoOTP, of account: Account?) async throws -> StoredToken {
    guard var token = try await get(StoredToken.self, otp.publicID) else {
      throw Refusal.otpUnknownToken.error(
        "No token has the OTP's public id.",
        hint: "Add the token to the registry. Only Yubico can check a key's factory settings.")
    }
    try token.spend(otp, of: account)
    try put(token, otp.publicID)
    return token
  }
}
