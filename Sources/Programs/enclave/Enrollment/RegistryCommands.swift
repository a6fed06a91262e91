import EnclaveCoding
import EnclaveCommandLine
import EnclaveVerifier
import FoundationEssentials

/// The verifier's commands for tokens, and for looking after the registry.
enum RegistryCommands {
  private static let owner: Parameter = .account("Whose the tokens are.")
  private static let expected: Parameter = .account("Whose the OTP must be, where it is a second factor.")
  private static let filter: Parameter = .account("List only what belongs to this account.")
  private static let csv: Parameter = .message("CSV", from: "ykman otp yubiotp --config-output")
  private static let id: Parameter = .operand("ID", "An enrollment's ID, a token's public id, or a passkey's ID.")

  private static let kind: Parameter = .flag(
    "--kind", value: "KIND", "List only this kind.", completion: .cases(of: Verifier.Filter.Kind.self))
  private static let state: Parameter = .flag(
    "--state", value: "STATE", "List only those in this state.", completion: .cases(of: Verifier.Filter.State.self))
  private static let machine: Parameter = .endorsement("List only what was enrolled under this endorsement key.")
  private static let limit: Parameter = .flag("--limit", value: "N", "List at most this many.")
  private static let after: Parameter = .flag("--after", value: "NEXT", "Go on from where the page before ended.")
  private static let revokedAccount: Parameter = .account("Revoke all its keys, tokens and passkeys.")
  private static let revokedMachine: Parameter = .endorsement("Revoke all its keys, and never let it enrol.")
  private static let kinds: [String] = EndorsementKind.all.map(\.description) + ["any"]
  private static let admitted: Parameter = .flag(
    "--endorsement-key", value: "KIND", "The kind to admit.", completion: .choices(kinds))
  private static let destination: Parameter = .flag(
    "--to", value: "DB", "A new registry: a SQLite file, or a postgresql:// URL.", completion: .file)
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
    parameters: [.registry.required, .registryKey, owner.required, csv, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Add a YubiKey", "enclave verifier add-token --db bank.db --account customer-7 tokens.csv")],
    action: runAddToken)

  static let checkOTP: Command = Command(
    "check-otp", "Accept a Yubico OTP once, and write its account.",
    details: """
      It may be in either letter case, be typed under a keyboard layout such as Dvorak or Colemak, or end the URL that \
      a key gives by NFC. On a terminal it is asked for.
      """,
    parameters: [.registry.required, .registryKey, expected, .input, .output, .force],
    examples: [.init("Log in with an OTP", "enclave verifier check-otp --db bank.db next-otp.txt")], action: runCheckOTP
  )

  static let list: Command = Command(
    "list", "List the enrollments, tokens and passkeys.",
    details: """
      Expired and revoked ones are included. A row has the kind, ID, state, expiry, proved rules and account, and a \
      terminal also gets headings. A record that cannot be read draws a warning, and under --json is in 'unreadable'. \
      Revoked endorsement keys are listed too. Where --limit leaves some out, standard error, or 'next' under --json, says \
      what to give to --after.
      """, parameters: [.registry.required, .registryKey, filter, kind, state, machine, limit, after, .output, .force],
    examples: [.init("List them all", "enclave verifier list --db bank.db")], action: runList)

  static let jwks: Command = Command(
    "jwks", "Write the active keys as a JSON Web Key Set.",
    details:
      "Each 'kid' is the enrollment's ID, which is also what 'jwt' writes. Expired and revoked keys are left out.",
    parameters: [.registry.required, .registryKey, filter, .output, .force],
    examples: [.init("Publish them", "enclave verifier jwks --db bank.db -o jwks.json")], action: runJWKS)

  static let revoke: Command = Command(
    "revoke", "Refuse a key, a token, a passkey, all of an account's, or a TPM, for good.",
    details: """
      Doing it again succeeds, and an unknown ID or account exits 3. An account can be vouched for again. HASH is the \
      'endorsementKey' of 'list --json'. A TPM has one of each kind, so it draws a warning unless 'admit' allows only one.
      """,
    parameters: [.registry.required, .registryKey, id, revokedAccount, revokedMachine, .output, .force],
    rules: [.forms([[id], [revokedAccount], [revokedMachine]]), .outputNeedsJSON],
    examples: [.init("Revoke a lost YubiKey", "enclave verifier revoke --db bank.db vvccccfiluij")], action: runRevoke)

  static let admit: Command = Command(
    "admit", "Let only one kind of endorsement key enrol, so that a revoked TPM stays out.",
    details: "It is kept in the registry, for every verifier. Keys that are enrolled already stay until they expire.",
    parameters: [.registry.required, .registryKey, admitted.required, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Admit P-256 alone", "enclave verifier admit --db bank.db --endorsement-key p256")],
    action: runAdmit)

  static let copy: Command = Command(
    "copy", "Move a registry between SQLite and PostgreSQL, whole, with what was spent and revoked.",
    details: """
      Stop the verifiers first, and never use the old registry again: each would accept what the other has spent. It \
      exits 4 unless the new one is empty. That refuses everything until the copy is complete, and running this again \
      finishes a copy that was cut short.
      """,
    parameters: [.registry.required, .registryKey, destination.required, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Move it", "enclave verifier copy --db bank.db --to moved.db")], action: runCopy)

  static let rewind: Command = Command(
    "rewind", "Accept requests again after release 1 ran with a clock that was ahead, at the risk of replays.",
    details: """
      Release 1 marked only the latest signed time that it had forgotten, and all up to that mark is refused. This \
      lowers the mark to the present, so put the clock right first. Each request that release 1 accepted while the \
      clock was ahead can then be accepted once more, when its time comes round, unless you revoke its key. Nothing \
      that a later release accepted and forgot is revived. A damaged mark is set afresh, at the same risk.
      """,
    parameters: [.registry.required, .registryKey, allowReplays.required, .output, .force], rules: [.outputNeedsJSON],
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
    let (account, most) = (arguments[filter], try arguments.integer(limit, in: 1...1_000_000_000))
    let wanted = try Verifier.Filter(
      account: account, kind: arguments.choice(kind, Verifier.Filter.Kind.init),
      state: arguments.choice(state, Verifier.Filter.State.init), endorsementKey: arguments[machine])
    let (output, verifier) = (try Output(arguments), try arguments.verifier())
    let listing = try waitFor {
      guard [kind, state, machine, limit, after].contains(where: arguments.has) else {
        return try await verifier.listing(account: account)
      }
      return try await verifier.listing(matching: wanted, after: arguments[after], limit: most ?? .max)
    }
    if let next = listing.next { arguments.warn("There are more.", hint: "Go on with: --after \(next)") }
    let machines = listing.revokedEndorsementKeys.sorted { $0.key < $1.key }
    let (enrollments, tokens) = (listing.enrollments, listing.tokens)
    var unreadable: [JSON] = []
    for (key, error) in listing.unreadable.sorted(by: { $0.key < $1.key }) {
      arguments.warn(error)
      unreadable.append(["record": .string(key), "error": error.json(status: error.code.exitStatus)])
    }
    let rows =
      enrollments.map(\.row) + tokens.map(\.row) + listing.passkeys.map(\.row)
      + machines.map { ["endorsement", $0.key, "revoked", "-", "-", "-"] }
    let heading = ["KIND", "ID", "STATE", "EXPIRES", "NEEDS", "ACCOUNT"]
    let revoked: [JSON] = machines.map {
      ["endorsementKey": .string($0.key), "revoked": .string($0.value.ISO8601Format())]
    }
    var members: [(name: String, value: JSON)] = [
      ("enrollments", .array(enrollments.map(\.json))), ("tokens", .array(tokens.map(\.json))),
      ("passkeys", .array(listing.passkeys.map(\.json))), ("unreadable", .array(unreadable)),
      ("endorsements", .array(revoked)),
    ]
    // Scripts may take every member for a list, as in release 1, so only a page has one that is not.
    if most != nil { members.append(("next", JSON(listing.next))) }
    try output.finish(
      report: .object(members), text: Layout.table((output.isTerminal && !rows.isEmpty ? [heading] : []) + rows))
  }

  private static func runJWKS(_ arguments: Arguments) throws {
    let (output, verifier) = (try Output(arguments), try arguments.verifier())
    let active = Verifier.Filter(account: arguments[filter], kind: .key, state: .active)
    let listing = try waitFor { try await verifier.listing(matching: active) }
    for (_, error) in listing.unreadable.sorted(by: { $0.key < $1.key }) { arguments.warn(error) }
    // Readers of a key set pass over members that they do not know.
    let unreadable = JSON.array(listing.unreadable.keys.sorted().map(JSON.string)).text
    try output.finish(
      line: listing.jwkSetRepresentation.dropLast() + (arguments.has(.json) ? ",\"unreadable\":\(unreadable)}" : "}"))
  }

  private static func runRevoke(_ arguments: Arguments) throws {
    let (output, verifier) = (try Output(arguments), try arguments.verifier())
    if let id = arguments[id] {
      try waitFor { try await verifier.revoke(id) }
      return try output.finish(report: ["id": .string(id), "revoked": .bool(true)])
    }
    let done = try waitFor {
      if let account = arguments[revokedAccount] { return try await verifier.revoke(account: account) }
      return try await verifier.revoke(endorsementKey: arguments.value(of: revokedMachine))
    }
    if arguments.has(revokedAccount) {
      let hashes = Set(done.enrollments.map(\.endorsementKey)).sorted()
      for hash in hashes { arguments.advise("Its TPM can still enrol, until you revoke --endorsement \(hash)") }
    } else {
      if done.enrollments.isEmpty {
        arguments.warn("No key was left to revoke under that hash.", hint: "If you expected one, check the hash.")
      }
      if done.mayEnrollAgain {
        arguments.warn(
          "A TPM has more than one kind of endorsement key, so it may enrol, or have keys, under another.",
          hint: "Revoke its other endorsement keys too, and see `enclave help verifier admit`.")
      }
    }
    try output.finish(report: [
      "revoked": .bool(true), "enrollments": .array(done.enrollments.map(\.json)),
      "tokens": .array(done.tokens.map(\.json)),
      "passkeys": .array(done.passkeys.map(\.json)), "mayEnrollAgain": .bool(done.mayEnrollAgain),
    ])
  }

  private static func runAdmit(_ arguments: Arguments) throws {
    let name = try arguments.choice(admitted) { kinds.contains($0) ? $0 : nil }
    let kind = EndorsementKind.all.first { $0.description == name }
    let output = try Output(arguments)
    let (storage, isNew) = try arguments.storage(.registry, mayBeNew: true)
    let verifier = try arguments.verifier(on: storage)
    let mayEnrollAgain = try waitFor { try await verifier.admit(only: kind) }
    if isNew {
      arguments.warn("There was no registry, so a new one was made.", hint: "If you meant another, check --db.")
    }
    if mayEnrollAgain {
      arguments.warn("A TPM that was revoked under another kind of endorsement key can enrol under this.", hint: nil)
    }
    try output.finish(report: ["admits": JSON(name), "created": .bool(isNew), "mayEnrollAgain": .bool(mayEnrollAgain)])
  }

  private static func runCopy(_ arguments: Arguments) throws {
    let (output, storage) = (try Output(arguments), try arguments.storage(destination, mayBeNew: true).storage)
    let verifier = try arguments.verifier()
    let count = try waitFor { try await verifier.copy(to: storage) }
    arguments.advise("Copied \(count) records. Use only the new registry from now on.")
    try output.finish(report: ["records": .integer(count)])
  }

  private static func runRewind(_ arguments: Arguments) throws {
    let (output, verifier) = (try Output(arguments), try arguments.verifier())
    let isRewound = try waitFor { try await verifier.rewindAllowingReplays() }
    if !isRewound { arguments.advise("The registry has no mark in the future, so nothing was changed.") }
    try output.finish(report: ["rewound": .bool(isRewound)])
  }
}
