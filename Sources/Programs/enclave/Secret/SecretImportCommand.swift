import EnclaveCoding
import EnclaveCommandLine
import EnclaveCrypto
import EnclaveKeychain
import EnclaveSecretService
import TPMEnclave

enum SecretImportCommand {
  static let command: Command = Command(
    "import", "Add all the secrets of an export, of a .env file or of another keyring, or none.",
    details: """
      An export's items keep their rules. Each variable of a .env file becomes an item of SERVICE, and a line that could mean two \
      things exits 10. From the Secret Service, it copies every collection of the provider that is running, reads each value back, \
      and passes over what is here already. That takes --require or --accessible, which may be --require none.
      """,
    parameters: [backup, .backupPasswordFile, dotenv, SecretCommand.service, SecretCommand.group, provider]
      + rules.parameters + [replace, .output],
    rules: [
      .outputNeedsJSON, .forms([[backup], [dotenv, SecretCommand.service], [provider]]),
      .needs(.backupPasswordFile, backup),
      .needs(SecretCommand.group, dotenv),
    ] + rules.parameters.map { .atMostOne([backup, $0]) },
    examples: [.init("Import an export", "enclave secret import secrets.age --backup-password-file words.txt --force")],
    action: run)

  private static let rules: AccessRules = .secret
  private static let backup: Parameter = .operand("BACKUP", "What 'secret export' wrote.", completion: .file)
  private static let dotenv: Parameter = .flag("--dotenv", value: "FILE", "A .env file.", completion: .file)
  private static let provider: Parameter = .flag(
    "--from", value: "SOURCE", "Where to copy from.", completion: .choices(["secret-service"]))
  private static let replace: Parameter = .flag("--force", "Replace items that exist. Also let -o replace a file.")

  private static func run(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let count =
      try arguments.has(dotenv)
      ? importDotenv(arguments) : arguments.has(provider) ? importKeyring(arguments) : importBackup(arguments)
    try output.finish(report: ["imported": .integer(count)])
  }

  private static func importBackup(_ arguments: Arguments) throws -> Int {
    do {
      // The export states the rules, as --require would.
      return try arguments.keychain().import(
        from: arguments.readablePath(backup), replacing: arguments.has(replace),
        offering: arguments.has(.passwordFile) ? .password : [], context: arguments.context()
      ) { try arguments.backupPassword(isNew: false, "The export needs its password.") }
    } catch let error as EnclaveError where error.cause == .unusedPassword {
      throw error.leading(hint: "Items keep the rules that they were exported with. Leave out --password-file.")
    }
  }

  private static func importDotenv(_ arguments: Arguments) throws -> Int {
    let (input, stated) = (try Input(arguments[dotenv]), try rules.stated(in: arguments))
    try rules.offeredSecrets(in: arguments).requireUse(by: [stated ?? .privateKeyUsage], of: "the imported secrets")
    let tooLarge = EnclaveError(.inputTooLarge, "A .env file may have up to 1 MiB.")
    let variables: [(name: String, value: SecretBytes)]
    do {
      variables = try Dotenv.variables(in: input.readSecret(limit: Dotenv.maximumLength, tooLarge: tooLarge))
    } catch let error as EnclaveError {
      throw error.located(input.name)
    }
    guard !variables.isEmpty else { throw EnclaveError(.malformedInput, "It sets no variable.").located(input.name) }
    try arguments.keychain().import(
      variables, service: arguments.value(of: SecretCommand.service), group: arguments[SecretCommand.group] ?? "",
      rules: stated,
      replacing: arguments.has(replace), context: arguments.context())
    arguments.advise("The file still holds the secrets in clear. Remove it once the program runs without it.")
    return variables.count
  }

  private static func importKeyring(_ arguments: Arguments) throws -> Int {
    _ = try arguments.choice(provider) { $0 == "secret-service" ? $0 : nil }
    guard let stated = try rules.stated(in: arguments) else {
      throw EnclaveError(
        .invalidArgument, "A login password has guarded those secrets, so say what is to guard them here.",
        hint:
          "--accessible after-first-unlock is the nearest. With --require none they work in a stolen machine, and never prompt."
      )
    }
    let keyring = try Keyring(in: arguments.enclave())
    return try keyring.import(
      OtherProvider.readAll(mayPrompt: arguments.mayPrompt), rules: stated, replacing: arguments.has(replace),
      context: arguments.context())
  }
}
