import EnclaveCommandLine
import EnclaveCrypto

extension Parameter {
  static let home = Parameter.flag("--home", value: "DIR", "The store.", completion: .directory, variable: "TOOL_HOME")
  static let json = Parameter.flag("--json", "As JSON.")
  static let password = Parameter.flag("--password-file", value: "FILE", "The password.", completion: .file)
  static let key = Parameter.flag(
    "--key", short: "-k", value: "NAME", "A key.", completion: .lookup { [$0[.home] ?? "default", "two words"] })
  static let publicKey = Parameter.flag("--public-key", value: "FILE", "A public key.", completion: .file)
  static let format = Parameter.flag("--format", value: "F", "The form.", completion: .choices(["der", "raw"]))
  static let header = Parameter.flag("--header", value: "H", "A header.", isRepeatable: true)
  static let digest = Parameter.flag("--digest", value: "HEX", "A digest.")
  static let length = Parameter.flag("--length", value: "N", "A length.")
  static let file = Parameter.operand("FILE", "The input.", completion: .file)
  static let name = Parameter.operand("NAME", "A name.").required
  static let program = Parameter.remainder("CMD", "A program.", completion: .program).required
}

let sample = Command(
  "tool", "Do things.", details: ".A dot, a \\ and a \"quote\".", parameters: [.home, .json, .password, .help],
  examples: [.init("Sign", "tool sign -k 'a'")],
  subcommands: [
    Command(
      "sign", "Sign something.", parameters: [.key, .publicKey, .file, .format, .header, .digest, .length],
      rules: [.exactlyOne([.key, .publicKey]), .atMostOne([.digest, .file]), .needs(.length, .digest)],
      examples: [.init("Sign a file", "tool sign -k a f")], action: { _ in }),
    Command("key", "Keys.", subcommands: [Command("create", "Make one.", parameters: [.name], action: { _ in })]),
    Command("exec", "Run a program.", parameters: [.program], action: { _ in }),
  ])

/// Splits at each space, so that two spaces make an empty argument.
func words(_ line: String) -> [String] { line.split(separator: " ", omittingEmptySubsequences: false).map(String.init) }

func parse(_ line: String) throws -> Arguments {
  let arguments = Arguments(parsing: words(line), root: sample)
  try arguments.validate()
  return arguments
}
