import EnclaveCoding
import EnclaveCommandLine
import EnclaveVerifier

/// The verifier's commands for tokens, and for looking after the registry.
enum RegistryCommands {
  private static let owner: Parameter = .account("Whose the tokens are.")
  private static let expected: Parameter = .account("Whose the OTP must be, where it is a second factor.")
  private static let filter: Parameter = .account("List only what belongs to this account.")
  private static let csv: Parameter = .message("CSV", from: "ykman otp yubiotp --config-output")
  private static let id: Parameter = .operand("ID", "An enrollment's ID, or a token's public id.")

  static let addToken: Command = Command(
    "add-token", "Give an account the YubiKeys in a CSV file: all of them, or none.",
    details: """
      Each line is: serial, public id, private id, AES key, and any further columns.
      A header row, CRLF, a byte-order mark, semicolons, blank lines and upper case are all read. A bad row exits 10 \
      and is named by its line, and a public id that the registry has exits 4.
      """,
    parameters: [.registry.required, owner.required, csv, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Add a YubiKey", "enclave verifier add-token --db bank.db --account customer-7 tokens.csv")],
    action: runAddToken)

  static let checkOTP: Command = Command(
    "check-otp", "Accept a Yubico OTP once, and write its account.",
    details: "It may be in either letter case, or end the URL that a key gives by NFC. On a terminal it is asked for.",
    parameters: [.registry.required, expected, .input, .output, .force],
    examples: [.init("Log in with an OTP", "enclave verifier check-otp --db bank.db next-otp.txt")], action: runCheckOTP
  )

  static let list: Command = Command(
    "list", "List the enrollments and tokens.",
    details: """
      Expired and revoked ones are included. A row has the kind, ID, state, expiry, proved rules and account, and a \
      terminal also gets headings.
      """, parameters: [.registry.required, filter, .output, .force],
    examples: [.init("List them all", "enclave verifier list --db bank.db")], action: runList)

  static let revoke: Command = Command(
    "revoke", "Refuse a key or a token for good.",
    details: "Doing it again succeeds, and an unknown ID exits 3.",
    parameters: [.registry.required, id.required, .output, .force],
    rules: [.outputNeedsJSON],
    examples: [.init("Revoke a lost YubiKey", "enclave verifier revoke --db bank.db vvccccfiluij")], action: runRevoke)

  private static func runAddToken(_ arguments: Arguments) throws {
    let (output, verifier) = (try Output(arguments), try arguments.verifier(mayBeNew: true))
    let account = try arguments.value(of: owner)
    let file = try Input(arguments[csv]).readSecret(limit: TokenCSV.maximumLength, tooLarge: TokenCSV.tooLarge)
    let tokens = try waitFor { try await verifier.addTokens(csv: file, account: account) }
    try output.finish(report: .array(tokens.map(\.json)))
  }

  private static func runCheckOTP(_ arguments: Arguments) throws {
    let (output, verifier, account) = (try Output(arguments), try arguments.verifier(), arguments[expected])
    let path = arguments[.input] ?? "-"
    let isTyped = try path == "-" && Input(nil).isTerminal
    let otp = isTyped ? try arguments.askForOTP(or: .input) : try arguments.secret(.input, at: path)
    let token = try waitFor { try await verifier.check(otp: otp, account: account) }
    try output.finish(report: token.json, text: token.account + "\n")
  }

  private static func runList(_ arguments: Arguments) throws {
    let (output, verifier, account) = (try Output(arguments), try arguments.verifier(), arguments[filter])
    let (enrollments, tokens) = try waitFor {
      try await (verifier.enrollments(account: account), verifier.tokens(account: account))
    }
    let rows = enrollments.map(\.row) + tokens.map(\.row)
    let heading = ["KIND", "ID", "STATE", "EXPIRES", "NEEDS", "ACCOUNT"]
    try output.finish(
      report: ["enrollments": .array(enrollments.map(\.json)), "tokens": .array(tokens.map(\.json))],
      text: Layout.table((output.isTerminal && !rows.isEmpty ? [heading] : []) + rows))
  }

  private static func runRevoke(_ arguments: Arguments) throws {
    let (output, verifier, id) = (try Output(arguments), try arguments.verifier(), try arguments.value(of: id))
    try waitFor { try await verifier.revoke(id) }
    try output.finish(report: ["id": .string(id), "revoked": .bool(true)])
  }
}
