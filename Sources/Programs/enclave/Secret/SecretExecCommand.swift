import EnclaveCoding
import EnclaveCommandLine
import EnclaveKeychain
import EnclaveSystem

enum SecretExecCommand {
  static let command: Command = Command(
    "exec", "Run a program with secrets in its environment.",
    details: """
      SERVICE and ACCOUNT are percent-encoded, so write %2F for a slash in one. A value loses one line end. The exit \
      status is the program's, or 125 if a secret could not be had, 126 if the program could not be run and 127 if it \
      was not found. It becomes the program, and asks once for the passcode. A value that holds NUL or is over 128 KiB \
      exits 125.
      With --service, each item of that service goes into the variable that its account names.
      All else reaches the program as it was given: arguments and other variables byte for byte, ignored and blocked \
      signals, descriptors and limits.
      """,
    parameters: [bindings, SecretCommand.service, program, SecretCommand.group] + AccessRules.secret.parameters + [
      .agent
    ],
    rules: [.forms([[bindings], [SecretCommand.service]])],
    examples: [.init("Give a program a token", "enclave secret exec TOKEN=api/ci -- printenv TOKEN")], action: run)

  private static let bindings: Parameter = .list("VAR=SERVICE/ACCOUNT", "A variable, and the secret to put in it.")
  private static let program: Parameter = .remainder("CMD", "The program and its arguments.", completion: .program)
    .required
  /// The kernel's limit on one variable, with its name and the NUL that ends it.
  private static let longestVariable: Int = 128 << 10

  private static func run(_ arguments: Arguments) throws {
    let wanted =
      try arguments[SecretCommand.service].map { try variables(of: $0, arguments) }
      ?? arguments.all(bindings).map { try parse($0, arguments) }
    guard Set(wanted.map(\.variable)).count == wanted.count else {
      throw arguments.path.usageError("A variable is named more than once.")
    }
    let (keychain, expected) = (try arguments.keychain(), try AccessRules.secret.stated(in: arguments))
    let words = Array(CurrentProcess.arguments.suffix(arguments.all(program).count))
    let name = try arguments.value(of: program)
    let found = try Launcher.reportingFailure { try ChildProcess.find(name) }
    // A script sees this as its own name.
    let path = name.utf8.contains(UInt8(ascii: "/")) ? name : found
    let reuse: Duration = wanted.count > 1 ? .seconds(10) : .zero
    let secrets = try AuthenticationContext.askingOnce(arguments.context(), approvalReuse: reuse) { context in
      try wanted.map { variable, name in
        let secret = try keychain.secret(name, expecting: expected, context: context)
        return (name: variable, value: try value(of: variable, from: secret, named: name))
      }
    }
    try Launcher.reportingFailure { try CurrentProcess.replace(with: path, words, setting: secrets) }
  }

  /// How many arguments at the end are handed on as bytes, and so need not be UTF-8.
  static func countOfProgramArguments(in arguments: Arguments) -> Int {
    arguments.has(bindings) || arguments.has(SecretCommand.service) ? max(arguments.all(program).count - 1, 0) : 0
  }

  private static func value(of variable: String, from secret: SecretBytes, named name: Keychain.Name) throws
    -> SecretBytes
  {
    func refusal(_ fault: String, hint: String = "Pass it through a pipe, with 'enclave secret get'.") -> EnclaveError {
      EnclaveError(.malformedInput, "The secret \(name) \(fault), so no variable can hold it.", hint: hint)
    }
    let value = secret.withoutLineEnd
    guard !value.withUnsafeBytes({ $0.contains(0) }) else {
      let mark = value.withUnsafeBytes { ByteOrderMark(startOf: $0) }
      guard mark == nil || mark == .utf8 else {
        throw refusal("is UTF-16 text, which holds NUL", hint: "Set it again, as UTF-8.")
      }
      throw refusal("holds NUL")
    }
    guard "\(variable)=".utf8.count + value.count < longestVariable else { throw refusal("is over 128 KiB") }
    return value
  }

  private static func variables(of service: String, _ arguments: Arguments) throws -> [(
    variable: String, name: Keychain.Name
  )] {
    let names = try arguments.keychain().items(service: service, group: arguments[SecretCommand.group] ?? "")
      .filter { $0.details.kind == .genericPassword }.map(\.name)
    guard !names.isEmpty else {
      throw EnclaveError(.notFound, "The service \(service.quoted(toBytes: 140)) has no secret.", cause: .noSuchSecret)
    }
    if let unfit = names.first(where: { !Dotenv.isName($0.account) }) {
      throw EnclaveError(
        .malformedInput, "The account of the secret \(unfit) is not a variable's name.",
        hint: "Name each secret, as VAR=SERVICE/ACCOUNT.")
    }
    return names.map { ($0.account, $0) }
  }

  /// The refusal does not quote the word, which may be VAR=the-secret-itself.
  private static func parse(_ word: String, _ arguments: Arguments) throws -> (variable: String, name: Keychain.Name) {
    let sides = word.utf8.split(separator: UInt8(ascii: "="), maxSplits: 1, omittingEmptySubsequences: false)
    let variable = String(decoding: sides.first ?? word.utf8.prefix(0), as: UTF8.self)
    guard Dotenv.isName(variable), sides.count == 2,
      let name = Keychain.Name(path: sides[1], group: arguments[SecretCommand.group] ?? "")
    else {
      throw arguments.path.usageError(
        "Each word before -- must be VAR=SERVICE/ACCOUNT, with %2F for a slash and %25 for %.")
    }
    return (variable, name)
  }
}
