import EnclaveAgentProtocol
import EnclaveCoding
import EnclaveSystem
import FoundationEssentials

/// The named keys in a home, one file each.
///
/// A name is 1 to 128 ASCII letters, digits, `.`, `_`, `-` or `@`, and starts with a letter or a digit.
public struct KeyStore: Sendable {
  /// One file in the store.
  public struct Entry: Sendable {
    /// The key's name.
    public let name: String
    /// The key, or why its file cannot be read.
    public let key: Result<EnclaveKey, EnclaveError>
  }

  package static let maximumFileLength: Int = KeyFile.maximumLength

  let enclave: Enclave

  /// Makes a key inside the TPM and stores it. A key of that name is never replaced.
  @discardableResult
  public func create(
    _ name: String, accessControl: AccessControl = .privateKeyUsage, usage: KeyUsage = .all,
    context: AuthenticationContext? = nil
  ) async throws -> EnclaveKey {
    try await BlockingPool.run {
      try blocking.create(name, accessControl: accessControl, usage: usage, context: context)
    }
  }

  /// Returns the key of that name, making it only if there definitely is none. Racing callers all get the same key.
  /// Throws `alreadyExists` if the key there has another access control or usage.
  @discardableResult
  public func createIfMissing(
    _ name: String, accessControl: AccessControl = .privateKeyUsage, usage: KeyUsage = .all,
    context: AuthenticationContext? = nil
  ) async throws -> EnclaveKey {
    try await BlockingPool.run {
      try blocking.createIfMissing(name, accessControl: accessControl, usage: usage, context: context)
    }
  }

  /// As `createIfMissing`, and says whether it made the key.
  public func ensure(
    _ name: String, accessControl: AccessControl = .privateKeyUsage, usage: KeyUsage = .all,
    context: AuthenticationContext? = nil
  ) async throws -> (key: EnclaveKey, wasCreated: Bool) {
    try await BlockingPool.run {
      try blocking.ensure(name, accessControl: accessControl, usage: usage, context: context)
    }
  }

  /// Stores another tool's `TSS2 PRIVATE KEY` file, or a `dataRepresentation`, once it has loaded in this TPM.
  /// A password in `context` is tried once.
  @discardableResult
  public func adopt(_ name: String, keyFile: some DataProtocol, context: AuthenticationContext? = nil) async throws
    -> EnclaveKey
  {
    let keyFile = Data(keyFile)
    return try await BlockingPool.run { try blocking.adopt(name, keyFile: keyFile, context: context) }
  }

  /// Reads a key. This needs no TPM.
  public func load(_ name: String) throws -> EnclaveKey {
    if let agent = enclave.agent { return try agent.keys(named: name, for: enclave).first.required().key.get() }
    let path = try path(of: name)
    let content = try namingAbsence(of: name) { try Files.readStored(path, limit: Self.maximumFileLength) }
    let file = try KeyFile(content, describedAs: "The key file \(path.printable)")
    return EnclaveKey(file: file, name: name, enclave: enclave)
  }

  /// Every key, in order of name. A file that cannot be read is listed with its error. This needs no TPM.
  public func list() throws -> [Entry] {
    var entries: [Entry] = []
    try visitEntries { entries.append($0) }
    return entries
  }

  /// As `list`, holding one key at a time.
  package func visitEntries(_ visit: (Entry) throws -> Void) throws {
    if let agent = enclave.agent { return try agent.keys(named: nil, for: enclave).forEach(visit) }
    let files: [String]
    do { files = try Files.list(directory) } catch let error as EnclaveError where error.code == .notFound { return }
    let names = files.filter { $0.hasSuffix(Home.keySuffix) }.map { String($0.dropLast(Home.keySuffix.count)) }
    for name in names.filter(Self.isValid).sorted() {
      let key: Result<EnclaveKey, EnclaveError>
      do { key = .success(try load(name)) } catch let error as EnclaveError {
        // It was deleted since the folder was read.
        if error.code == .notFound { continue }
        key = .failure(error)
      }
      try visit(Entry(name: name, key: key))
    }
  }

  /// Deletes a key's file, damaged or not. Without a copy of it, what was encrypted to the key is lost for good.
  /// A copy keeps working: deleting revokes nothing.
  public func delete(_ name: String) throws {
    try whileLocked(name) { try Files.remove(path(of: name)) }
    // One that stays is for no later key, and so is never shown.
    try? Files.removeIfPresent(enclave.paths.certificates(ofKey: name))
  }

  /// The same, where having no such key is no error. Returns whether there was one.
  @discardableResult
  public func deleteIfPresent(_ name: String) throws -> Bool {
    do { try delete(name) } catch let error as EnclaveError where error.code == .notFound { return false }
    return true
  }

  /// The same operations for code that is not `async`. They block the calling thread.
  public var blocking: Blocking { Blocking(store: self) }

  package func path(of name: String) throws -> String {
    try enclave.requireOwnHome()
    guard Self.isValid(name) else {
      throw EnclaveError(
        .invalidArgument, "\"\(String(name.prefix(140)).printable)\" is not a valid key name.",
        hint: "Use 1 to 128 letters, digits, `.`, `_`, `-` or `@`, starting with a letter or a digit.")
    }
    return enclave.paths.key(named: name)
  }

  /// Fails before any TPM work or prompt. `add` is what settles a race.
  func requireAbsent(_ name: String) throws {
    if try Files.exists(path(of: name)) { throw Self.taken(name) }
  }

  func add(_ file: KeyFile, as name: String) throws -> EnclaveKey {
    let path = try path(of: name)
    try Files.createDirectory(directory)
    do {
      try Files.write(file.encoded, to: path, mode: 0o600, replacing: false)
    } catch let error as EnclaveError where error.code == .alreadyExists {
      throw Self.taken(name)
    }
    return EnclaveKey(file: file, name: name, enclave: enclave)
  }

  /// Held to replace or remove a key's file.
  func whileLocked<Value>(_ name: String, _ body: () throws -> Value) throws -> Value {
    let path = try path(of: name)
    do {
      return try Files.whileLocked(folderOf: path, timeout: enclave.timeout, body)
    } catch let error as EnclaveError where error.code == .notFound {
      guard try Files.exists(path) else { return try namingAbsence(of: name) { throw error } }
      throw error
    }
  }

  private var directory: String { enclave.paths.keys }

  private func namingAbsence<Value>(of name: String, _ body: () throws -> Value) throws -> Value {
    do { return try body() } catch let error as EnclaveError where error.code == .notFound {
      let isSimulated = (try? Files.exists(enclave.paths.seen(bySimulator: true).key(named: name))) == true
      throw EnclaveError(
        .notFound, "There is no key named \"\(name)\" in \(directory.printable).",
        cause: isSimulated ? .keyInSimulator : .noSuchKey, facts: EnclaveError.Facts(keyName: name),
        hint: isSimulated ? "The simulator has a key of that name." : "Check the name, or make the key.")
    }
  }

  private static func taken(_ name: String) -> EnclaveError {
    EnclaveError(
      .alreadyExists, "A key named \"\(name)\" exists already, and was left alone.",
      cause: .keyExists, facts: EnclaveError.Facts(keyName: name), hint: "Choose another name.")
  }

  private static func isValid(_ name: String) -> Bool {
    func isAlphanumeric(_ byte: UInt8) -> Bool { (48...57).contains(byte) || (97...122).contains(byte | 0x20) }
    return name.utf8.count <= 128 && name.utf8.first.map(isAlphanumeric) == true
      && name.utf8.allSatisfy { isAlphanumeric($0) || "._-@".utf8.contains($0) }
  }
}

extension KeyStore {
  /// The blocking forms of a store's operations.
  public struct Blocking: Sendable {
    let store: KeyStore

    /// Makes a key inside the TPM and stores it. A key of that name is never replaced.
    @discardableResult
    public func create(
      _ name: String, accessControl: AccessControl = .privateKeyUsage, usage: KeyUsage = .all,
      context: AuthenticationContext? = nil
    ) throws -> EnclaveKey {
      try store.requireAbsent(name)
      let file = try store.enclave.makeKey(named: name, accessControl: accessControl, usage: usage, context: context)
      return try store.add(file, as: name)
    }

    /// Returns the key of that name, making it only if there definitely is none.
    @discardableResult
    public func createIfMissing(
      _ name: String, accessControl: AccessControl = .privateKeyUsage, usage: KeyUsage = .all,
      context: AuthenticationContext? = nil
    ) throws -> EnclaveKey {
      try ensure(name, accessControl: accessControl, usage: usage, context: context).key
    }

    /// As `createIfMissing`, and says whether it made the key.
    public func ensure(
      _ name: String, accessControl: AccessControl = .privateKeyUsage, usage: KeyUsage = .all,
      context: AuthenticationContext? = nil
    ) throws -> (key: EnclaveKey, wasCreated: Bool) {
      do {
        return (try create(name, accessControl: accessControl, usage: usage, context: context), true)
      } catch let error as EnclaveError where error.code == .alreadyExists {
        let key = try store.load(name)
        guard key.accessControl.rules == accessControl.rules, key.usage == usage, !key.file.hasForeignPassword else {
          throw EnclaveError(
            .alreadyExists, "The key \"\(name)\" exists with another access control or usage, and was left alone.",
            cause: .keyHasOtherRules, facts: key.facts, hint: "Ask for what it has, or choose another name.")
        }
        // Its passcode may have been removed since, and nobody should go on encrypting to a dead key.
        if [.adoptable, .earlier].contains(key.passcodeStanding) { try key.checkUsable(context: context) }
        return (key, false)
      }
    }

    /// Stores another tool's `TSS2 PRIVATE KEY` file, or a `dataRepresentation`, once it has loaded in this TPM.
    @discardableResult
    public func adopt(_ name: String, keyFile: some DataProtocol, context: AuthenticationContext? = nil) throws
      -> EnclaveKey
    {
      try store.requireAbsent(name)
      return try store.add(store.enclave.adoptKey(Data(keyFile), context: context), as: name)
    }
  }
}
