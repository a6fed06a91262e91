import EnclaveCoding
import EnclaveCommandLine
import TPMEnclave

enum JWTCommand {
  static let command: Command = Command(
    "jwt", "Sign claims as an ES256 JSON Web Token.",
    details: """
      The claims are a JSON object, whose values are kept exactly. 'iat' and 'exp' are added unless given, and 'kid' \
      is the key's thumbprint. 'enclave key public --format jwk' gives the matching key.
      The claims may have up to 1 MiB, nested 64 deep. Anything else, a repeated name, or an 'iat', 'exp' or 'nbf' \
      that is no number exits 10. --header can replace 'typ', which is JWT, and 'kid', but cannot set 'alg' or 'b64'.
      """,
    parameters: [.key.required, claims, expiresIn, header, .output, .force, .agent],
    examples: [.init("Make a token", #"echo '{"sub":"build-7"}' | enclave jwt -k release --expires-in 10m"#)],
    action: run)

  private static let claims: Parameter = .operand(
    "CLAIMS_FILE", "The claims. The default, or '-', is standard input.", completion: .file)
  private static let expiresIn: Parameter = .flag(
    "--expires-in", value: "TIME", "How long it lasts. The default is 5m.")
  private static let header: Parameter = .flag(
    "--header", value: "NAME=VALUE", "A header field whose value is text, or with NAME:=VALUE any JSON.",
    isRepeatable: true)

  private static func run(_ arguments: Arguments) throws {
    let (fields, lifetime) = (try headerFields(arguments), try arguments.duration(expiresIn) ?? .seconds(300))
    let (output, key) = (try Output(arguments, isSecret: true), try arguments.key(for: .sign))
    let text = try Input(arguments[claims]).readToEnd(limit: JSONObject.maximumLength, tooLarge: JSONObject.tooLarge)
    let parsed = try JSONObject(parsing: text)
    if arguments.has(expiresIn), parsed.has("exp") {
      arguments.warn("The claims have their own exp, so --expires-in has no effect.", hint: "Leave one of them out.")
    }
    try output.finish(
      line: key.blocking.jwt(claims: parsed, expiresIn: lifetime, header: fields, context: arguments.context()))
  }

  private static func headerFields(_ arguments: Arguments) throws -> JSONObject {
    var fields = JSONObject()
    for field in arguments.all(header) {
      guard let (left, value) = field.cut(at: "="),
        case let name = left.hasSuffix(":") ? String(left.dropLast()) : left,
        !name.isEmpty, !fields.has(name)
      else { throw arguments.path.usageError("Each --header must be NAME=VALUE, with a name of its own.") }
      do {
        if name == left { fields.fillIn(name, .string(value)) } else { try fields.fillIn(name, json: value) }
      } catch let error as EnclaveError {
        throw error.located("--header \(name.printable)")
      }
    }
    return fields
  }
}

enum CSRCommand {
  static let command: Command = Command(
    "csr", "Ask for a certificate: write a PKCS#10 request in PEM.",
    details: """
      The subject is written as for 'openssl req -subj', in any script. A backslash in a value is doubled, and '/' \
      alone is no subject. Each --san is one name, in ASCII.
      """,
    parameters: [.key.required, subject, alternativeName, .output, .force, .agent],
    examples: [
      .init("For a client certificate", "enclave csr -k release --subject /CN=build-7 --san DNS:build-7.example")
    ],
    action: run)

  private static let subject: Parameter = .flag(
    "--subject", value: "NAME", #"As /O=Example/CN=name, with \ before a slash or a plus in a value."#
  ).required
  private static let alternativeName: Parameter = .flag(
    "--san", value: "KIND:NAME", "An alternative name, after DNS:, IP:, email: or URI:.", isRepeatable: true)

  private static func run(_ arguments: Arguments) throws {
    let (output, key) = (try Output(arguments), try arguments.key(for: .sign))
    try output.finish(
      text: key.blocking.certificateRequest(
        subject: arguments.value(of: subject), alternativeNames: arguments.all(alternativeName),
        context: arguments.context()))
  }
}
