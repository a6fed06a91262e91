import EnclaveCoding
import EnclaveCrypto
import EnclaveSystem
import EnclaveTPMStructures
import Glibc

/// Who may connect to one of an agent's sockets, and what they can reach through it.
package struct SocketAccess: Sendable {
  /// The whole home, for this user alone.
  package static let unconfined: SocketAccess = SocketAccess()
  static let emptyPrivateArea: [UInt8] = [0, 0]

  /// Nil for every key. Clients try them in this order.
  private var keyNames: [String]?
  /// Nil for every group.
  package private(set) var groups: [String]?
  private var wallets: [String] = []
  private var otherUsers: [uid_t] = []

  private init() {}

  /// Naming any key, group or wallet confines the socket to those that are named.
  package init(keys: [String], groups: [String] = [], wallets: [String] = [], users: [uid_t] = []) throws {
    guard keys.count + groups.count + wallets.count > 0 else {
      guard users.isEmpty else {
        throw EnclaveError(
          .invalidArgument, "Another user may be allowed only on a confined socket.",
          hint: "Name the keys, groups or wallets that they are to have.")
      }
      return
    }
    keyNames = Self.withoutRepeats(keys)
    self.groups = Self.withoutRepeats(groups)
    self.wallets = wallets
    otherUsers = users
  }

  /// A confined socket that reaches these keys alone, which may be none.
  package init(onlyKeys names: [String]) {
    keyNames = Self.withoutRepeats(names)
    groups = []
  }

  package var isConfined: Bool { keyNames != nil }

  /// Listens at `path`. Where other users are allowed, it is `admit` that keeps the rest out.
  package func listen(at path: String) throws -> BoundSocket {
    let path = try Files.absolute(path)
    return try BoundSocket(
      at: path, mode: otherUsers.isEmpty ? 0o600 : 0o666, lockingFolderOf: path,
      hintIfLive: "Use the agent that is there, or stop it first.")
  }

  func admit(_ user: uid_t) throws {
    guard user != geteuid(), !otherUsers.contains(user) else { return }
    let served = otherUsers.isEmpty ? "its own user alone" : "only the users that it was told to"
    throw EnclaveError(.policyNotMet, "A client of user \(user) was turned away: the agent serves \(served).")
  }

  /// So that a slip in a name shows as the agent starts.
  package func requireKeys(in store: KeyStore) throws { for name in keyNames ?? [] { _ = try store.load(name) } }

  /// The keys that may be listed. One that is named and gone is listed with its error.
  package func keys(in store: KeyStore) throws -> [KeyStore.Entry] {
    try keyNames?.map { name in
      do { return KeyStore.Entry(name: name, key: .success(try store.load(name))) } catch let error as EnclaveError {
        return KeyStore.Entry(name: name, key: .failure(error))
      }
    } ?? store.list()
  }

  /// The refusal is the same whether there is such a key or not.
  package func key(named name: String, in store: KeyStore) throws -> EnclaveKey {
    guard keyNames?.contains(name) ?? true else { throw Self.refusal("the key \(name.quoted(toBytes: 140))") }
    return try store.load(name)
  }

  /// A key whose file a client brought. On a confined socket that must be a named wallet's, to open it with.
  package func admit(brought key: EnclaveKey, for usage: KeyUsage) throws -> EnclaveKey {
    var key = key
    key.isFromClient = true
    key.owner = "the key \(key.publicKey.thumbprint)"
    guard isConfined else { return key }
    guard usage == .agree, wallets.contains(key.publicKey.thumbprint) else { throw Self.refusal(key.label) }
    key.owner = "the wallet \(key.publicKey.thumbprint)"
    // The file also says how to salt the passcode, and a wrong salt would cost a try.
    guard key.file.guards.passcode == nil || key.passcodeStanding == .home else {
      throw Self.refusal("a wallet with another passcode than the home's")
    }
    return key
  }

  /// By bytes, as the keychain compares names.
  package func serves(group: String) -> Bool { groups?.contains { $0.utf8.elementsEqual(group.utf8) } ?? true }

  package func require(group: String) throws {
    guard serves(group: group) else {
      throw Self.refusal(group.isEmpty ? "secrets outside its groups" : "the group \(group.quoted(toBytes: 140))")
    }
  }

  /// A confined client could not use a key that it had to keep itself.
  package func requireUnconfinedToMakeKey() throws {
    if isConfined { throw Self.refusal("keys that are not kept in its groups") }
  }

  /// A key's file for a client. With its private area, a confined one could take the key past the socket.
  package func file(of key: EnclaveKey) throws -> [UInt8] {
    guard isConfined else { return Array(key.dataRepresentation) }
    return Array(try Self.description(of: key.file).encoded)
  }

  private static func description(of file: KeyFile) throws -> KeyFile {
    try KeyFile(
      blob: KeyBlob(publicArea: file.blob.publicArea, privateArea: emptyPrivateArea), parent: file.parent,
      origin: file.origin,
      guards: file.guards, hasForeignPassword: file.hasForeignPassword, earlier: file.earlier.map(description))
  }

  private static func refusal(_ subject: String) -> EnclaveError {
    EnclaveError(
      .policyNotMet, "This socket of the agent does not serve \(subject).", cause: .outsideSocket,
      hint: "Whoever starts the agent names the keys, groups and wallets that its socket serves.")
  }

  private static func withoutRepeats(_ names: [String]) -> [String] {
    var seen: Set<[UInt8]> = []
    return names.filter { seen.insert(Array($0.utf8)).inserted }
  }
}
