import EnclaveCoding
import EnclaveCommandLine
import EnclaveVerifier
import FoundationEssentials

enum PasskeyCommand {
  static let command: Command = Command(
    "passkey", "Register passkeys and FIDO2 security keys, and check their logins.",
    details: """
      It writes and reads the JSON of WebAuthn, as browsers take and send it. It needs libcbor. A refusal spends nothing.
      """,
    subcommands: [begin, register, check])

  private static let site: Parameter = .flag("--rp", value: "ID", "The relying party: the site's domain.").required
  private static let origin: Parameter = .flag(
    "--origin", value: "URL", "Where the site's page is, such as https://example.org.", isRepeatable: true
  ).required
  private static let topOrigin: Parameter = .flag(
    "--top-origin", value: "URL", "A site that may show that page in a frame.", isRepeatable: true)
  private static let challenge: Parameter = .flag(
    "--challenge", value: "BASE64URL", "The challenge, if you made it yourself. It stays spent for 30 days.")
  private static let account: Parameter = .account("Whose the passkey is.")
  private static let login: Parameter = .flag("--login", "Begin a login, and not a registration.")
  private static let enrollment: Parameter = .flag(
    "--enrollment", value: "REQUEST", "Begin the approval of this enrollment request, for 'challenge --assertion'.",
    completion: .file)
  private static let roots: Parameter = .flag(
    "--roots", value: "FILE", "Refuse a passkey whose attestation leads to none of these makers' certificates.",
    completion: .file)
  private static let response: Parameter = .operand(
    "FILE", "The browser's credential, as JSON. The default, or '-', is standard input.", completion: .file)

  private static let begin: Command = Command(
    "begin", "Write a browser's options, with a challenge that is good once, for ten minutes.",
    details: "A registration needs --account. A login without it takes any passkey that the browser can find.",
    parameters: [
      .registry.required, .registryKey, site, account, login, enrollment, .requireVerification, .output, .force,
    ],
    rules: [.atMostOne([login, enrollment])],
    examples: [
      .init(
        "Begin a registration", "enclave verifier passkey begin --db bank.db --rp bank.example --account customer-7")
    ],
    action: runBegin)

  private static let register: Command = Command(
    "register", "Check a browser's registration, store its passkey, and write the passkey's ID.",
    details: """
      It takes ES256, ES384, ES512, RS256, Ed25519 and Ed448. Attestation in the packed, fido-u2f and tpm formats is \
      checked, and any other counts as none.
      """,
    parameters: [
      .registry.required, .registryKey, site, origin, account.required, roots, .revocationLists, .allowExpired,
      topOrigin, challenge,
      .requireVerification, response,
      .output, .force,
    ],
    rules: [.needs(.allowExpired, roots), .needs(.revocationLists, roots)],
    examples: [
      .init(
        "Store a passkey",
        "enclave verifier passkey register --db bank.db --rp bank.example --origin https://bank.example --account customer-7 made.json"
      )
    ], action: runRegister)

  private static let check: Command = Command(
    "check", "Accept a browser's assertion once, and write its account.",
    details: "A counter that has not gone up is refused, unless the passkey keeps none.",
    parameters: [
      .registry.required, .registryKey, site, origin, account, topOrigin, challenge, .requireVerification, response,
      .output, .force,
    ],
    examples: [
      .init(
        "Log in with a passkey",
        "enclave verifier passkey check --db bank.db --rp bank.example --origin https://bank.example login.json")
    ], action: runCheck)

  private static func runBegin(_ arguments: Arguments) throws {
    let (output, site) = (try Output(arguments), try relyingParty(arguments))
    let request = arguments.has(enrollment) ? try arguments.message(enrollment) : nil
    let newcomer = arguments.has(login) || request != nil ? nil : try arguments.value(of: account)
    let verifier = try arguments.verifier(mayBeNew: newcomer != nil)
    let options = try waitFor {
      if let newcomer { return try await verifier.beginPasskeyRegistration(at: site, account: newcomer) }
      if let request {
        return try await verifier.beginPasskeyApproval(of: request, at: site, account: arguments[account])
      }
      return try await verifier.beginPasskeyLogin(at: site, account: arguments[account])
    }
    try output.finish(message: options)
  }

  private static func runRegister(_ arguments: Arguments) throws {
    let (output, site, challenge) = (try Output(arguments), try relyingParty(arguments), try ownChallenge(arguments))
    let trusted = arguments.has(roots) ? try arguments.roots(roots) : nil
    let (response, verifier) = (try arguments.message(response), try arguments.verifier(mayBeNew: challenge != nil))
    let passkey = try waitFor {
      try await verifier.register(
        passkey: response, at: site, account: arguments.value(of: account), roots: trusted, challenge: challenge)
    }
    try output.finish(report: passkey.json, text: passkey.id + "\n")
  }

  private static func runCheck(_ arguments: Arguments) throws {
    let (output, site, challenge) = (try Output(arguments), try relyingParty(arguments), try ownChallenge(arguments))
    let (response, verifier) = (try arguments.message(response), try arguments.verifier())
    let passkey = try waitFor {
      try await verifier.check(passkey: response, at: site, account: arguments[account], challenge: challenge)
    }
    try output.finish(report: passkey.json, text: passkey.account + "\n")
  }

  private static func relyingParty(_ arguments: Arguments) throws -> RelyingParty {
    try RelyingParty(
      id: arguments.value(of: site), origins: arguments.all(origin), topOrigins: arguments.all(topOrigin),
      requiresVerification: arguments.has(.requireVerification))
  }

  private static func ownChallenge(_ arguments: Arguments) throws -> Data? {
    try arguments.value(of: challenge, expected: "base64url") {
      [UInt8](base64: $0).flatMap { $0.isEmpty ? nil : Data($0) }
    }
  }
}
