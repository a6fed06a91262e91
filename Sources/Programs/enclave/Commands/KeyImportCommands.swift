import EnclaveCoding
import EnclaveCommandLine
import TPMEnclave

/// The three steps that bring a key from elsewhere into the TPM.
enum KeyImportCommands {
  private static let access: AccessRules = AccessRules(defaults: .privateKeyUsage)
  private static let requestFile: Parameter = .flag(
    "--request", value: "FILE", "What 'key import-request' wrote.", completion: .file
  ).required
  private static let privateKey: Parameter = .flag(
    "--private-key", value: "PEM", "A P-256 key that is not encrypted, or '-' for standard input.", completion: .file
  ).required
  private static let wrapped: Parameter = .operand(
    "FILE", "What 'key wrap' wrote, or '-' for standard input.", completion: .file
  ).required

  static let request: Command = Command(
    "import-request", "Describe this TPM and some rules, for 'key wrap'.",
    details:
      "It holds no secret, and stores nothing. Where the rules have a password, whoever wraps the key chooses it.",
    parameters: access.parameters + [.keyUsage, .output, .force],
    examples: [.init("Ask for a key that only decrypts", "enclave key import-request --usage agree -o request.pem")],
    action: runRequest)

  static let wrap: Command = Command(
    "wrap", "Encrypt a private key so that only one TPM can unwrap it.",
    details: """
      It needs no TPM. Nothing in a request proves that it came from one, so take it only from a machine that you trust. \
      With any flag about rules or usage, it exits 12 unless the request has just those.
      """,
    parameters: [requestFile, privateKey] + access.parameters + [.keyUsage, .output, .force],
    examples: [
      .init("Wrap a group's key", "enclave key wrap --request request.pem --private-key group.key -o wrapped.pem")
    ],
    action: runWrap)

  static let `import`: Command = Command(
    "import", "Store a key that 'key wrap' encrypted for this TPM.",
    details:
      "The key is unwrapped only inside the TPM, and cannot leave it. It cannot enrol or be rotated. On another TPM it exits 9.",
    parameters: [KeyCommand.newName, wrapped, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Take a group's key in", "enclave key import group wrapped.pem")],
    action: runImport)

  private static func runRequest(_ arguments: Arguments) throws {
    guard !arguments.has(.passwordFile) else {
      throw arguments.path.usageError("--password-file goes to 'key wrap', and not here.")
    }
    let (accessControl, usage, output) = (
      try access.accessControl(from: arguments), try arguments.keyUsage(), try Output(arguments)
    )
    let request = try arguments.enclave().keys.blocking.importRequest(
      accessControl: accessControl, usage: usage, context: arguments.context())
    try output.write(request.dataRepresentation)
    try output.finish()
  }

  private static func runWrap(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let request = try Input(arguments[requestFile]).parse(ImportRequest.init(dataRepresentation:))
    if let stated = try access.stated(in: arguments), stated != request.accessControl {
      throw EnclaveError(
        .policyNotMet, "The request has other rules: \(request.accessControl).", hint: "Ask for a new request.")
    }
    guard try !arguments.has(.keyUsage) || arguments.keyUsage() == request.usage else {
      throw EnclaveError(.policyNotMet, "The request has another usage.", hint: "Ask for a new request.")
    }
    try access.offeredSecrets(in: arguments).subtracting(.passcode).requireUse(
      by: [request.accessControl], of: "the wrapped key")
    let wrapped = try request.wrap(
      privateKey: arguments.secret(privateKey, at: arguments.value(of: privateKey)), context: arguments.context())
    try output.write(wrapped)
    try output.finish()
    arguments.advise("The key is bound to the request's rules: \(request.accessControl).")
  }

  private static func runImport(_ arguments: Arguments) throws {
    if let flag = [Parameter.passwordFile, .passcodeFile].first(where: arguments.has) {
      throw arguments.path.usageError("\(flag.name) has no part here: the key has the rules of its request.")
    }
    let (output, store, name) = (
      try Output(arguments), try arguments.enclave().keys, try arguments.value(of: KeyCommand.newName)
    )
    let key = try store.blocking.import(
      name, wrapped: Input(arguments[wrapped]).parse { $0 }, context: arguments.context())
    arguments.warnOfWeakRules(in: key)
    try output.finish(report: key.json(file: store.path(of: name)))
  }
}
