import EnclaveCoding

/// A stretched password that the file key needs as well as the TPM, so that a TPM which is broken open still leaves a
/// scrypt for each guess. Nothing stored can check a guess without the TPM's secrets.
struct SecondLock: Sendable {
  /// The lock with its password's secrets.
  struct Open {
    let lock: SecondLock
    /// What joins the result of ECDH.
    let secret: SecretBytes
    fileprivate let keyPassword: SecretBytes

    /// The device key is given a password that is derived, and never the user's own.
    func lending(to context: AuthenticationContext?) -> AuthenticationContext? {
      context?.giving(password: keyPassword)
    }
  }

  private static let workFactors: ClosedRange<UInt8> = 18...20
  private static let saltLength: Int = 32

  private let workFactor: UInt8
  private let salt: [UInt8]

  var encoded: [UInt8] { [workFactor] + salt }

  init() throws { (workFactor, salt) = (Self.workFactors.lowerBound, try randomBytes(count: Self.saltLength)) }

  init(decoding bytes: [UInt8]) throws {
    guard let first = bytes.first, Self.workFactors.contains(first), bytes.count == 1 + Self.saltLength else {
      throw Fields.malformed
    }
    (workFactor, salt) = (first, Array(bytes.dropFirst()))
  }

  func open(for wallet: Wallet, isNew: Bool, context: AuthenticationContext?) throws -> Open {
    // An agent would ask for the password itself, and spend a try on it unstretched.
    try wallet.enclave.requireOwnHome()
    let message = isNew ? "A password is needed for \(wallet.label)." : "Using \(wallet.label) takes its password."
    guard let password = try context?.ask(for: .password, isNew: isNew, message)?.withoutLineEnds else {
      throw EnclaveError(
        .authenticationRequired, message, cause: isNew ? .needsNewPassword : .needsPassword,
        hint: "Pass a context whose provider has the password, or can ask for it.")
    }
    guard !password.isEmpty else {
      throw EnclaveError(
        .malformedInput, "The password is empty.", hint: "A password has at least one character. No try was spent.")
    }
    let stretched = try KeyDerivation.scrypt(
      password: password.normalizedToNFC(), salt: salt, workFactor: Int(workFactor), count: 32)
    func derived(_ label: String) throws -> SecretBytes {
      try KeyDerivation.hkdf(
        .sha256, secret: stretched, salt: [UInt8](), sharedInfo: Array("enclave-ecies-v2 \(label)".utf8), count: 32)
    }
    return try Open(
      lock: self, secret: derived("lock"), keyPassword: TextEncoding.hex.encode(secret: derived("password")))
  }
}

extension Wallet.Options {
  /// Whether a new device key gets the second lock. One that loses its password loses that too.
  func wantsSecondLock(with accessControl: AccessControl, hadOne: Bool = false) throws -> Bool {
    let hasPassword = accessControl.flags.contains(.applicationPassword)
    guard contains(.secondLock) else { return hadOne && hasPassword && !contains(.withoutSecondLock) }
    guard hasPassword, !contains(.withoutSecondLock) else {
      throw EnclaveError(
        .invalidArgument, "A second lock needs a password among the wallet's rules.", cause: .lockNeedsPassword)
    }
    return true
  }
}
