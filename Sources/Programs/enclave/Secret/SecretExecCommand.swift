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
      """,
    parameters: [bindings, program, SecretCommand.group] + AccessRules.secret.parameters,
    examples: [.init("Give a program a token", "enclave secret exec TOKEN=api/ci -- printenv TOKEN")], action: run)

  private static let bindings: Parameter = .list("VAR=SERVICE/ACCOUNT", "A variable, and the secret to put in it.")
    .required
  private static let program: Parameter = .remainder("CMD", "The program and its arguments.", completion: .program)
    .required
  /// The kernel's limit on one variable, with its name and the NUL that ends it.
  private static let longestVariable: Int = 128 << 10

  private static func run(_ arguments: Arguments) throws {
    let wanted = try arguments.all(bindings).map { try parse($0, arguments) }
    guard Set(wanted.map(\.variable)).count == wanted.count else {
      throw arguments.path.usageError("A variable is named more than once.")
    }
    let (keychain, expected) = (try arguments.keychain(), try AccessRules.secret.stated(in: arguments))
    let words = arguments.all(program)
    let path = try Launcher.reportingFailure { try ChildProcess.find(words.first ?? "") }
    let reuse: Duration = wanted.count > 1 ? .seconds(10) : .zero
    let secrets = try AuthenticationContext.askingOnce(arguments.context(), approvalReuse: reuse) { context in
      try wanted.map {
        try entry($0.variable, $0.name, keychain.secret($0.name, expecting: expected, context: context))
      }
    }
    let inherited = Environment.forChildren.filter { variable, _ in !wanted.contains { $0.variable == variable } }
    try Launcher.reportingFailure {
      try CurrentProcess.replace(with: path, words, environment: inherited.map { SecretBytes("\($0)=\($1)") } + secrets)
    }
  }

  private static func entry(_ variable: String, _ name: Keychain.Name, _ secret: SecretBytes) throws -> SecretBytes {
    let lineEnd = secret.withUnsafeBytes { $0.suffix(2).elementsEqual([13, 10]) ? 2 : $0.last == 10 ? 1 : 0 }
    let entry = SecretBytes("\(variable)=") + secret.prefix(secret.count - lineEnd)
    guard entry.count < longestVariable, !entry.withUnsafeBytes({ $0.contains(0) }) else {
      throw EnclaveError(
        .malformedInput, "The secret \(name) holds NUL or is over 128 KiB, so no variable can hold it.",
        hint: "Pass it through a pipe, with 'enclave secret get'.")
    }
    return entry
  }

  /// The refusal does not quote the word, which may be VAR=the-secret-itself.
  private static func parse(_ word: String, _ arguments: Arguments) throws -> (variable: String, name: Keychain.Name) {
    let sides = word.utf8.split(separator: UInt8(ascii: "="), maxSplits: 1, omittingEmptySubsequences: false)
    let variable = String(decoding: sides.first ?? word.utf8.prefix(0), as: UTF8.self)
    let parts = sides.dropFirst().flatMap { $0.split(separator: UInt8(ascii: "/"), omittingEmptySubsequences: false) }
      .map { percentDecoded(Array($0)) }
    guard variable.first?.isNumber == false,
      variable.allSatisfy({ $0.isASCII && ($0.isLetter || $0.isNumber || $0 == "_") }),
      parts.count == 2, let service = parts[0], let account = parts[1]
    else {
      throw arguments.path.usageError(
        "Each word before -- must be VAR=SERVICE/ACCOUNT, with %2F for a slash and %25 for %.")
    }
    return (variable, Keychain.Name(service: service, account: account, group: arguments[SecretCommand.group] ?? ""))
  }

  private static func percentDecoded(_ text: [UInt8]) -> String? {
    var (rest, bytes): (ArraySlice<UInt8>, [UInt8]) = (text[...], [])
    while let byte = rest.popFirst() {
      guard byte == UInt8(ascii: "%") else {
        bytes.append(byte)
        continue
      }
      guard let escaped = [UInt8](hex: String(decoding: rest.prefix(2), as: UTF8.self)), escaped.count == 1 else {
        return nil
      }
      (bytes, rest) = (bytes + escaped, rest.dropFirst(2))
    }
    return String(validating: bytes, as: UTF8.self)
  }
}
