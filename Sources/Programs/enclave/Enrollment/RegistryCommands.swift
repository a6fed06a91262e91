import EnclaveCoding
import EnclaveCommandLine
import EnclaveVerifier

/// The verifier's commands for tokens, and for looking after the registry.
enum RegistryCommands {
  private static let owner: Parameter = .account("Whose the tokens are.")
  private static let expected: Parameter = .account("Whose the OTP must be, where it is a second factor.")
  private static let filter: Parameter = .account("List only what belongs to this account.")
  private static let csv: Parameter = .message("CSV", from: "ykman otp yubiotp --config-output")
  private static let id: Parameter = .operand("ID", "An enrollment's ID, a token's public id, or a passkey's ID.")

  private static let allowReplays: Parameter = .flag(
    "--allow-replays", "Agree that a request which was accepted while the clock was ahead may be accepted again.")

  static let addToken: Command = Command(
    "add-token", "Give an account the YubiKeys in a CSV file: all of them, or none.",
    details: """
      Each line is: serial, public id, private id, AES key, and any further columns. The log of Yubico's \
      Personalization Tool is read too.
      A header row, CRLF, a byte-order mark, semicolons, blank lines and upper case are all read. A bad row exits 10 \
      and is named by its line, and a public id that the registry has exits 4.
      """,
    parameters: [.registry.required, owner.required, csv, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Add a YubiKey", "enclave verifier add-token --db bank.db --account customer-7 tokens.csv")],
    action: runAddToken)

  static let checkOTP: Command = Command(
    "check-otp", "Accept a Yubico OTP once, and write its account.",
    details: """
      It may be in either letter case, be typed under a keyboard layout such as Dvorak or Colemak, or end the URL that \
      a key gives by NFC. On a terminal it is asked for.
      """,
    parameters: [.registry.required, expected, .input, .output, .force],
    examples: [.init("Log in with an OTP", "enclave verifier check-otp --db bank.db next-otp.txt")], action: runCheckOTP
  )

  static let list: Command = Command(
    "list", "List the enrollments, tokens and passkeys.",
    details: """
      Expired and revoked ones are included. A row has the kind, ID, state, expiry, proved rules and account, and a \
      terminal also gets headings. A record that cannot be read draws a warning, and under --json is in 'unreadable'.
      """, parameters: [.registry.required, filter, .output, .force],
    examples: [.init("List them all", "enclave verifier list --db bank.db")], action: runList)

  static let revoke: Command = Command(
    "revoke", "Refuse a key, a token or a passkey for good.",
    details: "Doing it again succeeds, and an unknown ID exits 3.",
    parameters: [.registry.required, id.required, .output, .force],
    rules: [.outputNeedsJSON],
    examples: [.init("Revoke a lost YubiKey", "enclave verifier revoke --db bank.db vvccccfiluij")], action: runRevoke)

  static let rewind: Command = Command(
    "rewind", "Accept requests again after release 1 ran with a clock that was ahead, at the risk of replays.",
    details: """
      Release 1 marked only the latest signed time that it had forgotten, and all up to that mark is refused. This \
      lowers the mark to the present, so put the clock right first. Each request that release 1 accepted while the \
      clock was ahead can then be accepted once more, when its time comes round, unless you revoke its key. Nothing \
      that a later release accepted and forgot is revived. A damaged mark is set afresh, at the same risk.
      """,
    parameters: [.registry.required, allowReplays.required, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Recover from a wrong clock", "enclave verifier rewind --db bank.db --allow-replays")],
    action: runRewind)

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
    let listing = try waitFor { try await verifier.listing(account: account) }
    let (enrollments, tokens) = (listing.enrollments, listing.tokens)
    var unreadable: [JSON] = []
    for (key, error) in listing.unreadable.sorted(by: { $0.key < $1.key }) {
      arguments.warn(error)
      unreadable.append(["record": .string(key), "error": error.json(status: error.code.exitStatus)])
    }
    let rows = enrollments.map(\.row) + tokens.map(\.row) + listing.passkeys.map(\.row)
    let heading = ["KIND", "ID", "STATE", "EXPIRES", "NEEDS", "ACCOUNT"]
    try output.finish(
      report: [
        "enrollments": .array(enrollments.map(\.json)), "tokens": .array(tokens.map(\.json)),
        "passkeys": .array(listing.passkeys.map(\.json)), "unreadable": .array(unreadable),
      ],
      text: Layout.table((output.isTerminal && !rows.isEmpty ? [heading] : []) + rows))
  }

  private static func runRevoke(_ arguments: Arguments) throws {
    let (output, verifier, id) = (try Output(arguments), try arguments.verifier(), try arguments.value(of: id))
    try waitFor { try await verifier.revoke(id) }
    try output.finish(report: ["id": .string(id), "revoked": .bool(true)])
  }

  private static func runRewind(_ arguments: Arguments) throws {
    let (output, verifier) = (try Output(arguments), try arguments.verifier())
    let isRewound = try waitFor { try await verifier.rewindAllowingReplays() }
    if !isRewound { arguments.advise("The registry has no mark in the future, so nothing was changed.") }
    try output.finish(report: ["rewound": .bool(isRewound)])
  }
}
