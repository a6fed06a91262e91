import EnclaveCommandLine
import EnclaveEnrollment
import TPMEnclave

enum EnrollCommand {
  static let command: Command = Command(
    "enroll", "Prove to a server that a key lives in a real TPM, and what guards it.",
    details: """
      The server answers 'request' with 'verifier challenge', and takes 'respond' with 'verifier accept'. An audience \
      has up to 2,048 bytes. A file that these commands write is readable by you alone.
      """,
    subcommands: [request, respond])

  private static let kinds: KeyValuePairs<String, Endorsement> = [
    "rsa2048": .rsa2048, "p256": .p256, "rsa3072": .rsa3072, "p384": .p384,
  ]
  private static let kind: Parameter = .flag(
    "--endorsement-key", value: "KIND",
    "Whose certificate to show. The default is the first that the TPM has of p256, rsa2048, p384 and rsa3072.",
    completion: .choices(kinds.map(\.key)))
  private static let certificate: Parameter = .flag(
    "--endorsement-certificate", value: "FILE", "Show this certificate, for a TPM that does not hold its own.",
    completion: .file)
  private static let challenge: Parameter = .message("CHALLENGE", from: "verifier challenge")

  private static let request: Command = Command(
    "request", "Write the first message of an enrollment.",
    details: """
      It holds the TPM's endorsement certificate, which identifies this machine for life.
      Certificates are looked for at the NV indices 0x01c0000a and 0x01c00014 (P-256), 0x01c00002 and 0x01c00012 (RSA \
      2048), 0x01c00016 (P-384) and 0x01c0001c (RSA 3072), and may be padded. Intermediates from 0x01c00100 on are \
      sent too. One that is given is PEM or DER, with any intermediates, or the JSON of Intel's service. It exits 3 if \
      there is none, and 9 if the one given is not this TPM's. An endorsement password is needed unless the \
      endorsement key is persisted.
      """,
    parameters: [
      .key.required, .otpFile, .askOTP, .passkeySite, .passkeyCredential, .pinFile, kind, certificate,
      .endorsementPasswordFile, .output, .force,
    ],
    rules: Rule.secondFactor + [.atMostOne([kind, certificate])],
    examples: [.init("Ask to enrol a key", "enclave enroll request -k release --otp-file otp.txt -o request.json")],
    action: runRequest)

  private static let respond: Command = Command(
    "respond", "Answer a verifier's challenge.",
    details: """
      It asks for whatever the key needs to sign. A TPM with an endorsement password always needs that too: without it \
      the command exits 6, and with a wrong one 5.
      """,
    parameters: [.key.required, .audience.required, challenge, .endorsementPasswordFile, .output, .force],
    examples: [
      .init(
        "Answer a challenge",
        "enclave enroll respond -k release --audience https://bank.example challenge.json -o response.json")
    ], action: runRespond)

  private static func runRequest(_ arguments: Arguments) throws {
    let chosen = try arguments.choice(kind) { name in kinds.first { $0.key == name }?.value }
    let (output, key) = (try Output(arguments, isSecret: true), try arguments.key(for: .sign))
    let given = try arguments[certificate].map { try Input($0).parse(Endorsement.certificate) }
    if let flaw = try key.attestationKeyFlaw() {
      arguments.warn(flaw.message + " A spare is used in its place.", hint: flaw.commandHint)
    }
    let (endorsement, context) = (given ?? chosen ?? .automatic, try arguments.context())
    let request =
      try arguments.passkey().map {
        try key.blocking.enrollmentRequest(endorsement: endorsement, context: context, passkey: $0)
      }
      ?? key.blocking.enrollmentRequest(otp: arguments.otp(), endorsement: endorsement, context: context)
    try output.finish(message: request)
  }

  private static func runRespond(_ arguments: Arguments) throws {
    let (output, key) = (try Output(arguments, isSecret: true), try arguments.key(for: .sign))
    try output.finish(
      message: key.blocking.enrollmentResponse(
        to: arguments.message(challenge), audience: arguments.value(of: .audience), context: arguments.context()))
  }
}

enum RequestCommand {
  static let command: Command = Command(
    "request", "Make requests that a verifier accepts once.",
    details: "A file that 'request sign' writes is readable by you alone.", subcommands: [sign])

  private static let sign: Command = Command(
    "sign", "Sign a payload of up to 16 MiB for one server.",
    details: """
      The result is an ES256 JSON Web Signature that holds the payload, the audience, the time, a unique id and any \
      second factor. 'verifier check' accepts it for five minutes.
      """,
    parameters: [
      .key.required, .audience.required, .input, .otpFile, .askOTP, .passkeySite, .passkeyCredential, .pinFile, .output,
      .force, .agent,
    ],
    rules: Rule.secondFactor,
    examples: [
      .init("Sign a request", "enclave request sign -k release --audience https://bank.example notes.txt -o notes.jws")
    ], action: runSign)

  private static func runSign(_ arguments: Arguments) throws {
    let (output, key) = (try Output(arguments, isSecret: true), try arguments.key(for: .sign))
    let payload = try Input(arguments[.input]).readToEnd(
      limit: RequestHeader.maximumPayloadLength, tooLarge: RequestHeader.payloadTooLarge)
    let (audience, context) = (try arguments.value(of: .audience), try arguments.context())
    let signed =
      try arguments.passkey().map {
        try key.blocking.signedRequest(payload, audience: audience, context: context, passkey: $0)
      }
      ?? key.blocking.signedRequest(payload, audience: audience, otp: arguments.otp(), context: context)
    try output.finish(message: signed)
  }
}
