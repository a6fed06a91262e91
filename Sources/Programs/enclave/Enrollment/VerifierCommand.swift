import EnclaveCoding
import EnclaveCommandLine
import EnclaveEnrollment
import EnclavePKI
import EnclaveVerifier
import FoundationEssentials

enum VerifierCommand {
  static let command: Command = Command(
    "verifier", "Be the server: enrol keys, and check their requests, passkeys and Yubico OTPs.",
    details: """
      It needs no TPM. Every refusal exits 1, and under --json its error has a stable 'reason'.
      Only 'add-token', 'challenge --account', 'admit', 'copy' and a passkey's registration create the registry; the rest exit 3 if it is not there. Any number \
      of processes may share it, and --timeout limits the wait for one that is writing, or for PostgreSQL. A URL takes libpq's options, variables and \
      password file, and may hold no password. The first --registry-key encrypts the tokens that are there. An account's name has 1 to 256 \
      bytes and no control characters, and is compared byte for byte.
      """,
    subcommands: [
      challenge, accept, check, PasskeyCommand.command, RegistryCommands.addToken, RegistryCommands.checkOTP,
      RegistryCommands.list,
      RegistryCommands.jwks, RegistryCommands.revoke, RegistryCommands.admit, AuthorityCommand.command,
      RegistryCommands.copy, RegistryCommands.rewind,
    ])

  private static let roots: Parameter = .flag(
    "--roots", value: "PEM", "The certificates of the TPM makers to trust, with their intermediates.", completion: .file
  )
  private static let passkey: Parameter = .flag(
    "--assertion", value: "FILE", "A browser's answer to 'passkey begin --enrollment', which vouches for the key.",
    completion: .file)
  private static let requireSecondFactor: Parameter = .flag(
    "--require-second-factor", "Refuse a request that carries neither an OTP nor a passkey's assertion.")
  private static let voucher: Parameter = .account("Whose the key is, if you have authenticated the user yourself.")
  private static let endorsement: Parameter = .endorsement("Admit only this endorsement key.")
  private static let lifetime: Parameter = .flag("--for", value: "TIME", "How long it lasts. The default is 30d.")
  private static let require: Parameter = .flag(
    "--require", value: "RULE,...", "What the TPM must demand for every signature. The default is none.",
    completion: .choices(AccessRules.ruleNames))
  private static let requireOTP: Parameter = .flag("--require-otp", "Refuse a request that carries no OTP.")
  private static let request: Parameter = .message("REQUEST", from: "enroll request")
  private static let response: Parameter = .message("RESPONSE", from: "enroll respond")
  private static let signed: Parameter = .message("SIGNED", from: "request sign")

  private static let challenge: Command = Command(
    "challenge", "Check an enrollment request, and write a challenge that lasts ten minutes.",
    details: """
      Without --account it needs a passkey's assertion, or an OTP, which vouches only for an account's first enrollment. It \
      spends either. Each certificate of --roots is an anchor, even an intermediate. They may be PEM and DER, joined. \
      One that cannot be read draws a warning, and under --json is named in the challenge's 'skippedRoots'. A certificate whose \
      issuer has no list in --crl is accepted with a warning, or under --json with 'heldToList' false, and one whose issuer's lists have all run out is refused.
      """,
    parameters: [
      .registry.required, .registryKey, roots.required, .revocationLists, .allowExpired, voucher, endorsement, passkey,
      .requireVerification, request, .output,
      .force,
    ],
    examples: [
      .init(
        "Answer a request", "enclave verifier challenge --db bank.db --roots makers.pem request.json -o challenge.json")
    ], action: runChallenge)

  private static let accept: Command = Command(
    "accept", "Check the response to a challenge, enrol its key, and write the enrollment's ID.",
    details: """
      Enrolling a key again renews it. The ID is the key's thumbprint. --for takes from a second to 100 years. A \
      refusal does not use up the challenge.
      --issue-with takes a key that 'verifier authority' or 'key certificate' has given an authority's certificate. The \
      client's certificate has the account as its common name, and ends no later than the enrollment. Revoking does not recall it.
      """,
    parameters: [.registry.required, .registryKey, .audience.required, lifetime, require] + Issuing.parameters + [
      response, .output, .force,
    ],
    rules: Issuing.rules,
    examples: [
      .init("Enrol a key", "enclave verifier accept --db bank.db --audience https://bank.example response.json")
    ], action: runAccept)

  private static let check: Command = Command(
    "check", "Accept a signed request once, and write its payload.",
    details: """
      A request is good from a minute before its signed time until five minutes after. --json writes who sent it, and \
      the payload in base64. A second factor in it is always checked and spent, and with --require-verification \
      that must be a passkey. A refused request spends nothing.
      """,
    parameters: [
      .registry.required, .registryKey, .audience.required, requireOTP, requireSecondFactor, .requireVerification,
      signed, .output,
      .force,
    ],
    rules: [.atMostOne([requireOTP, requireSecondFactor]), .atMostOne([requireOTP, .requireVerification])],
    examples: [
      .init("Check a request", "enclave verifier check --db bank.db --audience https://bank.example notes.jws")
    ],
    action: runCheck)

  private static func runChallenge(_ arguments: Arguments) throws {
    let (output, account) = (try Output(arguments), arguments[voucher])
    let verifier = try arguments.verifier(mayBeNew: account != nil)
    let (trusted, request) = (try arguments.roots(roots), try arguments.message(request))
    let assertion = arguments.has(passkey) ? try arguments.message(passkey) : nil
    let challenge = try waitFor {
      try await verifier.challenge(
        request, roots: trusted, account: account, endorsementKey: arguments[endorsement], passkey: assertion,
        requiringVerification: arguments.has(.requireVerification))
    }
    var message = try JSONObject(parsing: challenge)
    if arguments.has(.revocationLists) {
      let certificate = try EnrollmentRequest(parsing: request).certificate
      let isCovered = trusted.hasList(for: certificate)
      if !isCovered {
        arguments.warn(
          "No full list in --crl is from \(certificate.issuer), so the certificate was held to none.", hint: nil)
      }
      if arguments.has(.json) { message.fillIn("heldToList", .bool(isCovered)) }
    }
    // A client passes over members that it does not know, so this is still a challenge.
    if arguments.has(.json) { message.fillIn("skippedRoots", .array(trusted.skipped.map { .string($0.message) })) }
    try output.finish(message: Data(message.text))
  }

  private static func runAccept(_ arguments: Arguments) throws {
    let (audience, lifetime) = (try arguments.value(of: .audience), try arguments.duration(lifetime))
    let names = AccessRules.ruleNames.listed(joiner: "or")
    let required = try arguments.value(of: require, expected: "\(names), or several with commas between") { text in
      text.lowercased() == "none"
        ? [] : text.items(Requirement.init(name:))
    }
    let (output, issuing) = (try Output(arguments), try Issuing(arguments))
    // In this order, since a `challenge` earlier in the same pipeline may be what makes the registry.
    let (response, verifier) = (try arguments.message(response), try arguments.verifier())
    let enrollment = try waitFor {
      let requirements = Set(required ?? [])
      guard let lifetime else {
        return try await verifier.accept(response, audience: audience, requiring: requirements)
      }
      return try await verifier.accept(response, audience: audience, lifetime: lifetime, requiring: requirements)
    }
    try issuing?.certify(enrollment, by: verifier)
    try output.finish(report: enrollment.json, text: enrollment.id + "\n")
  }

  private static func runCheck(_ arguments: Arguments) throws {
    let (audience, needsOTP) = (try arguments.value(of: .audience), arguments.has(requireOTP))
    let (output, verifier) = (try Output(arguments, isSecret: true), try arguments.verifier())
    let text = try Input(arguments[signed]).readToEnd(
      limit: RequestHeader.maximumRequestLength, tooLarge: RequestHeader.payloadTooLarge)
    // A request is accepted only once, so whatever would keep its payload from being written must show first.
    if output.isTerminal, !arguments.has(.json), let payload = try? JSONWebSignature(parsing: text).payload {
      try output.refuseUnfit(plaintext: payload)
    }
    let request = try waitFor {
      if needsOTP { return try await verifier.check(text, audience: audience, requiringOTP: true) }
      return try await verifier.check(
        text, audience: audience, requiringSecondFactor: arguments.has(requireSecondFactor),
        requiringVerification: arguments.has(.requireVerification))
    }
    if arguments.has(.json) {
      try output.finish(report: request.json)
    } else {
      try output.finish(plaintext: request.payload)
    }
  }
}
