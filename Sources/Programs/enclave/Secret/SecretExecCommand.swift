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
      All else reaches the program as it was given: arguments and other variables byte for byte, ignored and blocked \
      signals, descriptors and limits.
      """,
    parameters: [bindings, program, SecretCommand.group] + AccessRules.secret.parameters + [.agent],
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
    arguments.has(bindings) ? max(arguments.all(program).count - 1, 0) : 0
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
