import EnclaveCoding
import EnclaveCommandLine
import EnclaveKeychain
import FoundationEssentials

enum SecretCommand {
  static let command: Command = Command(
    "secret", "Keep named secrets, each encrypted to a key in the TPM.",
    details: "Names and labels are stored in clear. A group keeps programs apart only behind a confined agent.",
    subcommands: [
      set, get, list, delete, SecretExecCommand.command, SecretExportCommand.command, SecretImportCommand.command,
      SecretCollectionCommand.command,
    ])

  static let group: Parameter = .flag("--group", value: "GROUP", "The item's group. The default is no group.")
  static let service: Parameter = .flag("--service", value: "SERVICE", "What the secret is for.")
  private static let account: Parameter = .flag("--account", value: "ACCOUNT", "Whose it is.")
  private static let naming: [Parameter] = [service.required, account.required, group]
  static let label: Parameter = .flag("--label", value: "TEXT", "A description for people.")
  private static let path: Parameter = .operand(
    "SERVICE/ACCOUNT", "The item, with %2F for a slash in a part and %25 for %.")
  private static let thisDeviceOnly: Parameter = .flag("--this-device-only", "Leave the item out of every export.")
  private static let allowEmpty: Parameter = .flag("--allow-empty", "Let empty input replace a value.")

  private static let set: Command = Command(
    "set", "Store a secret, or replace its value.",
    details: """
      The value is taken byte for byte; on a terminal it is asked for without echo. An item keeps its rules unless a \
      flag about rules is given, and then the flags state all of them. An item keeps its label too, and stays \
      this-device-only until it is deleted.
      Before a typed value replaces one, it asks, unless given --yes. Input that is empty, or one line end, replaces a \
      value only with --allow-empty. --password-file exits 2 if the item would have no password, and so does \
      --passcode-file if there is no --require and the item would not depend on the passcode.
      """,
    parameters: naming + [.input, label] + AccessRules.secret.parameters + [
      thisDeviceOnly, allowEmpty, .yes, .output, .force, .agent,
    ],
    rules: [.outputNeedsJSON],
    examples: [
      .init("Store a token", "printf %s \"$(cat notes.txt)\" | enclave secret set --service api --account ci")
    ],
    action: runSet)

  private static let get: Command = Command(
    "get", "Write a secret's value.",
    details: "With a flag about rules, it exits 1 for an item that has other rules.",
    parameters: [path, service, account, group] + AccessRules.secret.parameters + [.output, .force, .agent],
    rules: [.forms([[service, account], [path]])],
    examples: [.init("Read a token", "enclave secret get api/ci")], action: runGet)

  private static let list: Command = Command(
    "list", "List the secrets, without their values.",
    details: """
      A row has the service, account and group, what the item needs, when it was written, and its label. It prompts \
      for nothing. An item that is damaged is listed as such, with the reason on standard error, and leaves the exit \
      status 0.
      """, parameters: [service, account, group, .output, .force, .agent],
    examples: [.init("List those of one service", "enclave secret list --service api")], action: runList)

  private static let delete: Command = Command(
    "delete", "Delete a secret.",
    details: "It needs no TPM. For an item that is an app's key it asks first, as 'key delete' does.",
    parameters: naming + [.yes, .output, .force, .agent], rules: [.outputNeedsJSON],
    examples: [.init("Delete a token", "enclave secret delete --service api --account ci")], action: runDelete)

  private static func name(_ arguments: Arguments) throws -> Keychain.Name {
    let group = arguments[group] ?? ""
    guard let path = arguments[path] else {
      return try Keychain.Name(
        service: arguments.value(of: service), account: arguments.value(of: account), group: group)
    }
    guard let name = Keychain.Name(path: path.utf8, group: group) else {
      throw arguments.path.usageError("The item must be SERVICE/ACCOUNT, with %2F for a slash and %25 for %.")
    }
    return name
  }

  private static func runSet(_ arguments: Arguments) throws {
    let (output, keychain, name) = (try Output(arguments), try arguments.keychain(), try name(arguments))
    let accessControl = try AccessRules.secret.stated(in: arguments)
    let input = try arguments.secretInput()
    if input.isTerminal, arguments.mayPrompt, try keychain.contains(name) {
      try arguments.confirm("Replace it?", warning: "The secret \(name) has a value, which will be gone for good.")
    }
    let value =
      input.isTerminal
      ? try arguments.ask(for: .value, isNew: true, "The secret \(name) needs a value: one line.", or: .input)
      : try input.readSecret(limit: Keychain.maximumValueLength, tooLarge: Keychain.valueTooLarge)
    // A lone line end is what `echo` makes of an unset variable.
    if value.withoutLineEnd.isEmpty, !arguments.has(allowEmpty), try keychain.contains(name) {
      throw EnclaveError(
        .malformedInput, "The new value is empty, so the secret \(name) was left alone.",
        hint: "Whatever feeds it may have failed. To empty it, add --allow-empty.")
    }
    var change = Keychain.Change(.addOrUpdate, label: arguments[label], accessControl: accessControl)
    // No flag says that an item may be exported, so new rules alone must not let one go.
    change.export = arguments.has(thisDeviceOnly) ? .forbidden : nil
    change.offeredSecrets = AccessRules.secret.offeredSecrets(in: arguments)
    try keychain.write(value, for: name, change, context: arguments.context())
    try output.finish(report: .object(name.members + [("stored", .bool(true))]))
  }

  private static func runGet(_ arguments: Arguments) throws {
    let output = try Output(arguments, isSecret: true)
    let expected = try AccessRules.secret.stated(in: arguments)
    try output.finish(
      secret: arguments.keychain().secret(name(arguments), expecting: expected, context: arguments.context()))
  }

  private static func runList(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let (listing, faults) = try arguments.keychain().reduceEntries(
      service: arguments[service], account: arguments[account], group: arguments[group],
      into: (rows: LongListing(arguments), faults: [EnclaveError]())
    ) { found, entry in
      found.rows.add(report: entry.json, row: entry.row)
      if case .failure(let error) = entry.item { found.faults.append(error) }
    }
    for fault in faults { arguments.warn(fault) }
    try listing.finish(
      output, heading: listing.isEmpty ? [] : ["SERVICE", "ACCOUNT", "GROUP", "NEEDS", "MODIFIED", "LABEL"])
  }

  private static func runDelete(_ arguments: Arguments) throws {
    let (output, name) = (try Output(arguments), try name(arguments))
    let keychain = try arguments.keychain()
    if try keychain.isKey(name) {
      try arguments.confirm("Delete it?", warning: "The item \(name) is an app's key. Deleting it cannot be undone.")
    }
    try keychain.delete(name)
    try output.finish(report: .object(name.members + [("deleted", .bool(true))]))
  }
}

extension AccessRules {
  static let secret: AccessRules = AccessRules(defaults: .privateKeyUsage)

}

extension Arguments {
  func keychain() throws -> Keychain.Blocking { Keychain(enclave: try enclave()).blocking.sharing(ClassKeyCache()) }
}

extension Keychain.Name {
  /// From SERVICE/ACCOUNT, whose parts are percent-encoded.
  init?(path: some Collection<UInt8>, group: String) {
    let parts = path.split(separator: UInt8(ascii: "/"), omittingEmptySubsequences: false).map {
      Self.percentDecoded(Array($0))
    }
    guard parts.count == 2, let service = parts[0], let account = parts[1] else { return nil }
    self.init(service: service, account: account, group: group)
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

  fileprivate var cells: [String] { [service.printable, account.printable, group.isEmpty ? "-" : group.printable] }

  func json(with error: EnclaveError) -> JSON {
    .object(members + [("error", error.json(status: error.code.exitStatus))])
  }
}

extension Keychain.Entry {
  fileprivate var json: JSON {
    switch item {
    case .success(let item): item.json
    case .failure(let error): name.json(with: error)
    }
  }

  fileprivate var row: [String] {
    switch item {
    case .success(let item): item.row
    case .failure(let error):
      name.cells + ["-", "-", error.code == .newerFormat ? "(from a newer release)" : "(damaged)"]
    }
  }
}

extension Keychain.Item {
  private static let dates: Date.ISO8601FormatStyle = Date.ISO8601FormatStyle()

  fileprivate var json: JSON {
    let details = details
    return .object(
      name.members + [
        ("label", .string(label)), ("created", .string(Self.dates.format(created))),
        ("modified", .string(Self.dates.format(modified))),
      ]
        + key.rulesAsMembers + [
          ("thisDeviceOnly", .bool(accessControl.accessibility.isThisDeviceOnly)), ("lost", .bool(isLost)),
          ("software", .bool(key.isSoftware)), ("class", .string(details.kind.name)),
          ("collection", details.kind == .keyring ? .string(details.collection) : .null),
          ("attributes", .object(details.attributes.sorted { $0.key < $1.key }.map { ($0.key, $0.value.json) })),
        ])
  }

  fileprivate var row: [String] {
    var notes: [String] = []
    if kind != .genericPassword { notes.append(kind.name) }
    if isUnguarded { notes.append("asked for \(accessibility)") }
    if isLost { notes.append("lost with its passcode") }
    if accessControl.accessibility.isThisDeviceOnly { notes.append("this device only") }
    if key.isSoftware { notes.append("software") }
    var remarks = label.printable
    if !notes.isEmpty { remarks += (remarks.isEmpty ? "(" : " (") + notes.joined(separator: ", ") + ")" }
    return name.cells + [key.needsInShort, Self.dates.format(modified), remarks]
  }
}
