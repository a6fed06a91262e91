import EnclaveCommandLine
import TPMEnclave

enum CSRCommand {
  static let command: Command = Command(
    "csr", "Ask for a certificate: write a PKCS#10 request in PEM.",
    details: """
      The subject is written as for 'openssl req -subj', in any script. A backslash in a value is doubled, and '/' \
      alone is no subject. Each --san is one name, in ASCII.
      """,
    parameters: [.key.required, subject, alternativeName, .output, .force],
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
