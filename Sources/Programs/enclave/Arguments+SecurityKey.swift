import EnclaveCommandLine
import EnclaveSystem
import FoundationEssentials
import TPMEnclave

extension Parameter {
  static let pinFile: Parameter = .secretFile("--pin-file", "the security key's PIN")
  static let passkeySite: Parameter = .flag(
    "--passkey", value: "RP", "Have a plugged-in security key approve this, with its passkey for that domain.")
  static let passkeyCredential: Parameter = .flag(
    "--credential", value: "BASE64URL",
    "The passkey's credential ID, where the token keeps none or several for the domain.",
    isRepeatable: true)
}

extension Rule {
  /// For a command that takes an OTP or a passkey.
  static let secondFactor: [Rule] = [
    .atMostOne([.otpFile, .askOTP, .passkeySite]), .needs(.passkeyCredential, .passkeySite),
    .needs(.pinFile, .passkeySite),
  ]
}

extension Arguments {
  /// Reads the PIN's file now, and asks only once a token turns out to need one.
  func securityKey() throws -> SecurityKey {
    let given = try secret(.pinFile)
    return SecurityKey(
      pin: { try given ?? ask(for: .pin, "The security key needs its PIN.", or: .pinFile) },
      onTouchNeeded: {
        if !has(.json) || FileDescriptor.standardError.isTerminal { Diagnostics.write("Touch the security key.\n") }
      })
  }

  /// What answers a challenge, if a passkey was asked for.
  func passkey() throws -> ((Data) throws -> Data)? {
    guard let site = self[.passkeySite] else { return nil }
    let credentials = try all(.passkeyCredential).map { text in
      guard let id = [UInt8](base64: text), !id.isEmpty else {
        throw path.usageError("--credential must be base64url.")
      }
      return Data(id)
    }
    let token = try securityKey()
    return { try token.assertion(for: $0, relyingParty: site, credentialIDs: credentials) }
  }
}
