import EnclaveAgePlugin
import EnclaveCoding
import EnclaveCommandLine
import EnclavePKI
import TPMEnclave

enum KeyCommand {
  static let command: Command = Command(
    "key", "Make, inspect, rotate, import and delete keys.",
    subcommands: [
      KeyCreateCommand.command, list, show, KeyPublicCommand.command, KeyCertificateCommand.command,
      KeyRotationCommands.rotate, KeyRotationCommands.retire, KeyAdoptCommand.command, KeyImportCommands.request,
      KeyImportCommands.wrap, KeyImportCommands.import, KeyDeleteCommand.command,
    ])

  static let name: Parameter = .operand("NAME", "A stored key.", completion: .keyNames).required
  static let newName: Parameter = .operand(
    "NAME", "1 to 128 letters, digits, '.', '_', '-' or '@', starting with a letter or digit."
  ).required

  private static let list: Command = Command(
    "list", "List the stored keys.",
    details: """
      It needs no TPM. A key whose file cannot be used is listed as such, with the reason on standard error.
      A row has the key's name, usage, requirements, thumbprint and notes, and a terminal also gets headings. The \
      requirements are one word, such as none, passcode,password or when-unlocked,pcrs:0+7.
      The notes are 'software', for no hardware protection; 'not generated in the TPM', so copies may exist; \
      'exportable', for an adopted key that can be duplicated; 'passcode only', for a user-presence key made with no \
      presence service; and 'earlier passcode', for one that is not this home's, which 'doctor' looks for in the TPM. \
      A key that is 'damaged', 'unreadable' or 'from a newer release' leaves the exit status 0.
      """,
    parameters: [.output, .force, .agent],
    examples: [
      .init("List the keys", "enclave key list"),
      .init("List only their names", "enclave key list --json | jq -r '.[].name'"),
    ],
    action: runList)

  private static let show: Command = Command(
    "show", "Describe a key: its thumbprint, usage and origin, and what it needs.",
    details: "It needs no TPM. It also gives the key's parent and file. The thumbprint is that of RFC 7638.",
    parameters: [name, .output, .force, .agent],
    examples: [.init("Describe a key", "enclave key show release")],
    action: runShow)

  private static func runList(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let store = try arguments.enclave().keys
    var listing = LongListing(arguments)
    try store.visitEntries { entry in
      switch entry.key {
      case .success(let key): try listing.add(report: key.json(file: key.path()), row: row(of: key, named: entry.name))
      case .failure(let error):
        listing.add(
          report: ["name": .string(entry.name), "error": error.json(status: error.code.exitStatus)],
          row: [entry.name.printable, "-", "-", "-", condition(error.code)])
        arguments.warn(error)
      }
    }
    let heading = listing.isEmpty ? ["There are no keys. 'enclave key create NAME' makes one."] : headings
    try listing.finish(output, heading: heading)
  }

  private static func row(of key: EnclaveKey, named name: String) -> [String] {
    let cells = [name, key.usageNames.joined(separator: ","), key.needsInShort, key.publicKey.thumbprint]
    let notes = key.caveats + key.notesOnNeeds
    return cells + (notes.isEmpty ? [] : [notes.joined(separator: ", ")])
  }

  private static let headings: [String] = ["NAME", "USAGE", "REQUIRES", "THUMBPRINT", "NOTES"]

  private static func condition(_ code: EnclaveError.Code) -> String {
    switch code {
    case .newerFormat: "from a newer release"
    case .malformedInput, .inputTooLarge: "damaged"
    default: "unreadable"
    }
  }

  private static func runShow(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let enclave = try arguments.enclave()
    let name = try arguments.value(of: name)
    let key = try enclave.keys.load(name)
    let file = try key.path()
    try output.finish(report: key.json(file: file), text: Layout.table(key.rows(file: file, in: enclave)))
  }
}

enum KeyCreateCommand {
  static let command: Command = Command(
    "create", "Make a key inside the TPM.",
    details: """
      The private key never leaves the TPM, so it has no backup: it is lost with its file, with the TPM, or when the \
      TPM is cleared. The TPM enforces its rules, which cannot be changed later. All but a password, PCRs and a boot key need the \
      home to have a passcode.
      Each use needs all the rules of --require. 'none' goes with no other rule, and 'user-presence' with none but \
      'password'. The password comes from --password-file, or is asked for twice. --pcrs takes 0 to 23, of the SHA-256 \
      bank, as 0,7 or 0+7.
      Making the key does not ask for the passcode, but exits 12 if one is needed and the home has none. Biometry \
      exits 8 with no presence service, and 12 with no enrolled finger. --if-missing exits 4 for other rules or \
      another usage, and 10 for a damaged key; processes that race end up with one key.
      So that a forgotten flag cannot leave a key unprotected, --password-file without --require password exits 2. So \
      does --passcode-file when there is no --require and the key would not depend on the passcode.
      """,
    parameters: [KeyCommand.newName] + access.parameters + [.keyUsage, ifMissing, .output, .force],
    rules: [.outputNeedsJSON],
    examples: [
      .init("Make a key that can sign, agree and decrypt", "enclave key create release"),
      .init("In a start-up script, make a signing key once", "enclave key create webhook --usage sign --if-missing"),
      .init("Make a key that wants the passcode at every use", "enclave key create payments --require passcode"),
      .init("Make one that works between 'unlock' and 'lock'", "enclave key create mail --accessible when-unlocked"),
    ],
    action: run)

  private static let access: AccessRules = AccessRules(defaults: .privateKeyUsage)
  private static let ifMissing: Parameter = .flag(
    "--if-missing", "Succeed if the key exists already, unless it has other rules or another usage.")

  private static func run(_ arguments: Arguments) throws {
    let accessControl = try access.accessControl(from: arguments)
    let usage = try arguments.keyUsage()
    let output = try Output(arguments)
    let store = try arguments.enclave().keys
    let name = try arguments.value(of: KeyCommand.newName)
    let context = try arguments.context()
    let (key, wasCreated) =
      arguments.has(ifMissing)
      ? try store.blocking.ensure(name, accessControl: accessControl, usage: usage, context: context)
      : (try store.blocking.create(name, accessControl: accessControl, usage: usage, context: context), true)
    arguments.warnOfWeakRules(in: key)
    try output.finish(report: key.json(file: store.path(of: name), adding: [("created", .bool(wasCreated))]))
  }
}

extension Parameter {
  static let keyUsage: Parameter = .flag(
    "--usage", value: "USAGE", "Limit the key to signing, or to agreeing and decrypting. The default is both.",
    completion: .choices(KeyUsage.names.map(\.key)))
}

extension Arguments {
  /// Also takes `sign,agree`, which is how `key list` writes the default.
  func keyUsage() throws -> KeyUsage {
    try choice(.keyUsage) { text in
      text.items { word in KeyUsage.names.first { $0.key == word }?.value }.map(KeyUsage.init)
    } ?? .all
  }
}

enum KeyAdoptCommand {
  static let command: Command = Command(
    "adopt", "Store a key that another tool made in this TPM.",
    details: """
      FILE is left as it is. If the key has a password, each use of it asks for that. A wrong password can count \
      towards the TPM's lockout.
      """,
    parameters: [KeyCommand.newName, file, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Take over a key from tpm2-openssl", "enclave key adopt server server-key.pem")],
    action: run)

  private static let file: Parameter = .operand(
    "FILE", "A TSS2 PRIVATE KEY file that holds a P-256 key.", completion: .file
  ).required

  private static func run(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let store = try arguments.enclave().keys
    let name = try arguments.value(of: KeyCommand.newName)
    let path = try store.path(of: name)
    let contents = try Input(arguments.value(of: file)).parse { $0 }
    let key = try store.blocking.adopt(name, keyFile: contents, context: arguments.context())
    try output.finish(report: key.json(file: path))
  }
}

enum KeyPublicCommand {
  private enum Format: String, CaseIterable {
    case pem, der, x963, compressed, jwk, jwks, ssh, age
  }

  static let command: Command = Command(
    "public", "Write a key's public half.",
    details: """
      It needs no TPM. Apple's SecKeyCreateWithData takes x963.
      der is a SubjectPublicKeyInfo of 91 bytes, x963 the uncompressed point of 65, and compressed has 33. A JWK has \
      the thumbprint as 'kid', jwks has the earlier keys too, and an SSH line the key's name and notes as its comment. age is a recipient for age 1.3 \
      or later, and exits 2 for a key that only signs.
      """,
    parameters: [KeyCommand.name, format, encoding, .output, .force, .agent],
    examples: [
      .init("Save it as PEM, for OpenSSL", "enclave key public release -o release.pub"),
      .init("Show it as an iOS app wants it", "enclave key public release --format x963 --encoding base64"),
    ],
    action: run)

  private static let format: Parameter = .flag(
    "--format", value: "FORMAT", "The key's form. The default is pem.", completion: .cases(of: Format.self))
  private static let encoding: Parameter = .encoding("It applies to der, x963 and compressed; the default is binary.")

  private static func run(_ arguments: Arguments) throws {
    let format = try arguments.choice(format, Format.init) ?? .pem
    let encoding = try arguments.choice(encoding, TextEncoding.init)
    if encoding != nil && [.pem, .jwk, .jwks, .ssh, .age].contains(format) {
      throw arguments.path.usageError("--encoding needs --format der, x963 or compressed: \(format.rawValue) is text.")
    }
    let output = try Output(arguments)
    let key = try arguments.enclave().keys.load(arguments.value(of: KeyCommand.name))
    let publicKey = key.publicKey
    switch format {
    case .pem: try output.finish(line: publicKey.pemRepresentation)
    case .jwk: try output.finish(line: publicKey.namedJWK)
    case .jwks: try output.finish(line: key.jwkSetRepresentation)
    case .ssh: try output.finish(line: "\(publicKey.openSSHRepresentation) \(key.nameWithCaveats)")
    case .age:
      // Nothing could open what was encrypted to a key that only signs.
      try key.require(.agree)
      try output.finish(line: publicKey.ageRecipient)
    case .der: try output.finish(publicKey.derRepresentation, as: encoding ?? .binary)
    case .x963: try output.finish(publicKey.x963Representation, as: encoding ?? .binary)
    case .compressed: try output.finish(publicKey.compressedRepresentation, as: encoding ?? .binary)
    }
  }
}

enum KeyCertificateCommand {
  static let command: Command = Command(
    "certificate", "Store a key's certificate chain beside it, or write it out.",
    details: """
      It needs no TPM. The PKCS#11 module offers the chain with its key. FILE has up to 16 certificates, in PEM or DER \
      and in any order, and replaces what was stored. It exits 1 unless one of them is for the key; nothing else about \
      them is checked. Without FILE it writes the chain as PEM, the key's own certificate first, or exits 3.
      """,
    parameters: [KeyCommand.name, file, .output, .force, .agent],
    examples: [
      .init("Store a chain", "enclave key certificate release chain.pem"),
      .init("Write it out", "enclave key certificate release"),
    ], action: run)

  private static let file: Parameter = .operand(
    "FILE", "The chain to store, or '-' for standard input.", completion: .file)

  private static func run(_ arguments: Arguments) throws {
    if arguments.has(file), arguments.has(.output), !arguments.has(.json) {
      throw arguments.path.usageError("With FILE, --output needs --json.")
    }
    let (output, name) = (try Output(arguments), try arguments.value(of: KeyCommand.name))
    guard let path = arguments[file] else { return try write(chainOf: name, to: output, arguments) }
    let input = try Input(path)
    let chain = try arguments.enclave().keys.setCertificates(
      of: name, from: input.parse { $0 }, describedAs: input.name.printable)
    try output.finish(report: report(name, chain))
  }

  private static func write(chainOf name: String, to output: Output, _ arguments: Arguments) throws {
    let store = try arguments.enclave().keys
    let chain = try store.certificates(of: store.load(name))
    guard !chain.isEmpty else {
      throw EnclaveError(
        .notFound, "The key \"\(name)\" has no certificate.",
        hint: "Ask for one with 'enclave csr', and store it with 'enclave key certificate \(name) FILE'.")
    }
    try output.finish(report: report(name, chain), text: chain.map(\.pem).joined())
  }

  private static func report(_ name: String, _ chain: [Certificate]) -> JSON {
    ["name": .string(name), "certificates": .array(chain.map { .string($0.pem) })]
  }
}

enum KeyDeleteCommand {
  static let command: Command = Command(
    "delete", "Delete a key for good.",
    details: """
      It asks on the terminal, unless given --yes. It needs no TPM, and works on a damaged key too. A copy of the \
      key's file that is kept elsewhere goes on working with this TPM.
      Any answer but y or yes exits 6. With no terminal, or with --no-prompt, it exits 2 unless given --yes. A key \
      that a newer release wrote cannot be deleted.
      """,
    parameters: [KeyCommand.name, ifPresent, .yes, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Delete a key from a script", "enclave key delete release --yes")],
    action: run)

  private static let ifPresent: Parameter = .flag("--if-present", "Succeed if there is no such key.")

  private static func run(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let store = try arguments.enclave().keys
    let name = try arguments.value(of: KeyCommand.name)
    var wasPresent = true
    do {
      try arguments.confirm("Delete it?", warning: loss(of: name, in: store))
      try store.delete(name)
    } catch EnclaveError.Code.notFound where arguments.has(ifPresent) {
      wasPresent = false
    }
    try output.finish(report: ["name": .string(name), "deleted": .bool(wasPresent)])
  }

  private static func loss(of name: String, in store: KeyStore) throws -> String {
    do {
      let key = try store.load(name)
      let losses = [
        key.usage.contains(.sign) ? "nothing more can be signed with it" : nil,
        key.usage.contains(.agree) ? "nothing encrypted to it can be decrypted" : nil,
        key.earlierPublicKeys.isEmpty ? nil : "its earlier keys go with it",
      ]
      return
        "Deleting the key \(key.nameWithCaveats) cannot be undone: \(losses.compactMap { $0 }.listed(joiner: "and"))."
    } catch let error as EnclaveError where [.malformedInput, .inputTooLarge].contains(error.code) {
      return "The key \(name) is damaged. Deleting it cannot be undone, and ends any chance of repairing its file."
    }
  }
}
