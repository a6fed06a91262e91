import EnclaveCoding
import EnclaveCommandLine
import EnclaveCrypto
import EnclaveKeychain
import EnclaveSystem
import FoundationEssentials
import TPMEnclave

/// The credential helpers of Git and Docker, which keep ordinary secrets.
enum CredentialCommand {
  static let command: Command = Command(
    "credential", "Keep Git's and Docker's credentials as secrets.",
    details:
      "Those programs run it as git-credential-enclave and docker-credential-enclave, which are links to this one.",
    subcommands: [git, docker])

  fileprivate static let longestInput: Int = 1 << 20

  private static let action: Parameter = .operand("ACTION", "What the calling program wants.").required

  private static let git: Command = Command(
    "git", "Be the helper that 'git config credential.helper enclave' names.",
    details: "An item's service is git: and its URL. Flags about rules state those of what it stores.",
    parameters: [action, SecretCommand.group] + AccessRules.secret.parameters + [.agent],
    examples: [.init("Look one up", "printf 'protocol=https\\nhost=git.example\\n' | enclave credential git get")]
  ) { try GitCredential($0).run($0.value(of: action)) }

  private static let docker: Command = Command(
    "docker", "Be the helper that Docker's \"credsStore\": \"enclave\" names.",
    details:
      "An item's service is docker: and its registry. As Docker expects, a failure is on standard output, and exits 1.",
    parameters: [action, SecretCommand.group, .agent],
    examples: [.init("List the registries", "enclave credential docker list")]
  ) { arguments in
    do { try DockerCredentials(arguments).run(arguments.value(of: action)) } catch {
      try Output.standard.finish(line: EnclaveError(reporting: error).commandDescription.printable)
      throw Ending(status: 1)
    }
  }

  /// The command that a program of this name stands for.
  static func words(forProgram path: String) -> [String] {
    ["git", "docker"].first { path.split(separator: "/").last == "\($0)-credential-enclave" }.map {
      ["credential", $0]
    } ?? []
  }
}

extension Input {
  fileprivate static func request() throws -> SecretBytes {
    try Input(nil).readSecret(limit: CredentialCommand.longestInput, tooLarge: Keychain.valueTooLarge)
  }
}

/// One request in the protocol of git-credential(1).
struct GitCredential {
  /// They follow the password in an item, a line each.
  private static let extras: [String] = ["password_expiry_utc", "oauth_refresh_token"]

  private let arguments: Arguments
  private let keychain: Keychain.Blocking
  private let fields: [String: SecretBytes]

  init(_ arguments: Arguments) throws {
    self.arguments = arguments
    keychain = try arguments.keychain()
    fields = try Self.fields(in: Input.request())
  }

  static func fields(in request: SecretBytes) throws -> [String: SecretBytes] {
    var fields: [String: SecretBytes] = [:]
    for line in request.lines.prefix(while: { !$0.isEmpty }) {
      guard let end = line.withUnsafeBytes({ $0.firstIndex(of: UInt8(ascii: "=")) }) else {
        throw EnclaveError(.malformedInput, "A line of Git's request is not KEY=VALUE.")
      }
      fields[try line.prefix(end).text()] = line.dropFirst(end + 1)
    }
    return fields
  }

  /// Git asks that an unknown action be passed over.
  func run(_ action: String) throws {
    guard let scheme = try fields["protocol"]?.text(), ["get", "store", "erase"].contains(action) else { return }
    let service = try
      "git:\(scheme)://\(fields["host"]?.text() ?? "")\(fields["path"].map { try "/" + $0.text() } ?? "")"
    let (user, group) = (try fields["username"]?.text(), arguments[SecretCommand.group] ?? "")
    guard action != "store" else {
      return try store(as: user.map { Keychain.Name(service: service, account: $0, group: group) })
    }
    let items = try keychain.items(service: service, account: user, group: group)
    if action == "erase" { return try items.forEach(erase) }
    guard let item = items.max(by: { $0.modified < $1.modified }) else { return }
    let lines = try read(item).enumerated().filter { $0.offset == 0 || Self.isExtra($0.element) }.map {
      $0.element + SecretBytes("\n")
    }
    guard !item.name.account.contains(where: \.isNewline) else {
      throw EnclaveError(.malformedInput, "The account of \(item.name) has a line end.")
    }
    try Output.standard.finish(
      secret: SecretBytes(joining: [SecretBytes("username=\(item.name.account)\npassword=")] + lines))
  }

  private static func isExtra(_ line: SecretBytes) -> Bool {
    extras.contains { line.contains("\($0)=", within: $0.count + 1) }
  }

  private func store(as name: Keychain.Name?) throws {
    guard let name, let password = fields["password"] else { return }
    let extras = Self.extras.compactMap { key in fields[key].map { SecretBytes("\n\(key)=") + $0 } }
    let change = try Keychain.Change(.addOrUpdate, label: nil, accessControl: AccessRules.secret.stated(in: arguments))
    try keychain.write(SecretBytes(joining: [password] + extras), for: name, change, context: arguments.context())
  }

  /// A password that a server refused may be another helper's.
  private func erase(_ item: Keychain.Item) throws {
    guard try fields["password"] == nil || read(item).first == fields["password"] else { return }
    try keychain.delete(item.name)
  }

  private func read(_ item: Keychain.Item) throws -> [SecretBytes] {
    try keychain.secret(item.name, expecting: AccessRules.secret.stated(in: arguments), context: arguments.context())
      .lines
  }
}

/// One request in the protocol of docker-credential-helpers.
private struct DockerCredentials {
  private static let prefix: String = "docker:"
  /// Docker knows an absence by these very words.
  private static let absence: EnclaveError = EnclaveError(.notFound, "credentials not found in native keychain")

  private let arguments: Arguments
  private let keychain: Keychain.Blocking
  private let group: String

  init(_ arguments: Arguments) throws {
    self.arguments = arguments
    keychain = try arguments.keychain()
    group = arguments[SecretCommand.group] ?? ""
  }

  func run(_ action: String) throws {
    switch action {
    case "store": try store()
    case "get": try get(registry())
    case "erase": for item in try items(of: registry()) { try keychain.delete(item.name) }
    case "list":
      let names = try keychain.entries(group: group).map(\.name).filter { $0.service.hasPrefix(Self.prefix) }
      try Output.standard.finish(
        line: JSON.object(names.map { (String($0.service.dropFirst(Self.prefix.count)), .string($0.account)) }).text)
    case "version": try Output.standard.finish(line: "docker-credential-enclave \(Program.version)")
    default: throw arguments.path.usageError("ACTION must be store, get, erase, list or version.")
    }
  }

  private func registry() throws -> String {
    guard let url = try Input.request().text().split(whereSeparator: \.isWhitespace).first else {
      throw EnclaveError(.malformedInput, "no credentials server URL")
    }
    return String(url)
  }

  private func items(of registry: String) throws -> [Keychain.Item] {
    try keychain.items(service: Self.prefix + registry, group: group)
  }

  private func get(_ registry: String) throws {
    guard let item = try items(of: registry).max(by: { $0.modified < $1.modified }) else { throw Self.absence }
    let secret = try keychain.secret(item.name, expecting: nil, context: arguments.context()).withoutLineEnd.text()
    let answer: JSON = [
      "ServerURL": .string(registry), "Username": .string(item.name.account), "Secret": .string(secret),
    ]
    try Output.standard.finish(line: answer.text)
  }

  /// A registry has one login, so another user's gives way, but not its rules.
  private func store() throws {
    let request = try Input.request().withUnsafeBytes { try JSONObject(parsing: $0) }
    guard let registry = request.string("ServerURL"), let user = request.string("Username"),
      let secret = request.string("Secret"),
      !registry.isEmpty, !user.isEmpty
    else { throw EnclaveError(.malformedInput, "Docker's request needs a ServerURL, a Username and a Secret.") }
    let name = Keychain.Name(service: Self.prefix + registry, account: user, group: group)
    let others = try items(of: registry).filter { $0.name != name }
    let value = SecretBytes(secret).keepingLineEnd
    try keychain.write(
      value, for: name, .init(.addOrUpdate, label: nil, accessControl: others.first?.accessControl),
      context: arguments.context())
    for other in others { try keychain.delete(other.name) }
  }
}

extension SecretBytes {
  fileprivate var lines: [SecretBytes] {
    withUnsafeBytes { bytes in
      bytes.split(separator: UInt8(ascii: "\n"), omittingEmptySubsequences: false).map {
        SecretBytes(UnsafeRawBufferPointer(rebasing: $0.last == UInt8(ascii: "\r") ? $0.dropLast() : $0))
      }
    }
  }

  fileprivate func text() throws -> String {
    guard let text = withUnsafeBytes({ String(validating: $0, as: UTF8.self) }) else {
      throw EnclaveError(.malformedInput, "A part of the credential is not UTF-8.")
    }
    return text
  }
}
