import EnclaveBus
import EnclaveCrypto
import EnclaveKeychain
import EnclaveSystem

// The service itself, and its sessions.
extension Call {
  var serviceInterface: Interface {
    Interface(
      name: Secrets.service,
      methods: [
        .init("OpenSession", ["s", "v"], gives: ["v", "o"], run: openSession),
        .init("CreateCollection", ["a{sv}", "s"], gives: ["o", "o"], run: createCollection),
        .init("SearchItems", ["a{ss}"], gives: ["ao", "ao"], run: search),
        .init("Unlock", ["ao"], gives: ["ao", "o"], run: unlock),
        .init("Lock", ["ao"], gives: ["ao", "o"], run: lock),
        .init("GetSecrets", ["ao", "o"], gives: ["a{o(oayays)}"], run: secrets),
        .init("ReadAlias", ["s"], gives: ["o"]) {
          [try keyring.collection(aliased: $0[0].text()).map { .path($0.path) } ?? Secrets.nothing]
        },
        .init("SetAlias", ["s", "o"], run: setAlias),
      ],
      properties: [.init(name: "Collections", type: "ao", get: collectionPaths)],
      signals: ["CollectionCreated": ["o"], "CollectionDeleted": ["o"], "CollectionChanged": ["o"]])
  }

  var sessionInterface: Interface {
    let close = Interface.Method("Close", []) { _ in
      client.state.withLock { $0.sessions[message.path] = nil }
      return []
    }
    return Interface(name: Secrets.session, methods: [close])
  }

  /// For one that was made or deleted.
  func announce(_ signal: String, of collection: KeyringCollection) throws {
    try service.announce(signal, of: collection)
    try service.announce("Collections", collectionPaths(), at: Secrets.root, interface: Secrets.service)
  }

  private func collectionPaths() throws -> BusValue { .paths(try keyring.collectionsInUse().map(\.path)) }

  private func openSession(_ arguments: BusValue) throws -> [BusValue] {
    let path = try client.newPath(under: "session")
    var (session, output): (TransferSession, BusValue) = (TransferSession(plainAt: path), .string(""))
    switch try arguments[0].text() {
    case TransferSession.plain: break
    case TransferSession.encrypted:
      let own = try OakleyKey()
      session = try TransferSession(at: path, own, peer: arguments[1])
      output = .bytes(SecretBytes(own.publicNumber))
    default:
      throw BusError(standard: "NotSupported", "A session is \(TransferSession.plain) or \(TransferSession.encrypted).")
    }
    client.state.withLock { $0.sessions[path] = session }
    return [.variant(output), .path(path)]
  }

  private func createCollection(_ arguments: BusValue) throws -> [BusValue] {
    try requireLeaveToWait()
    let (label, alias) = (
      try arguments[0].dictionary()["\(Secrets.collection).Label"]?.text() ?? "", try arguments[1].text()
    )
    if let existing = try keyring.collection(aliased: alias) { return [.path(existing.path), Secrets.nothing] }
    let collection = try keyring.createCollection(label: label, alias: alias.isEmpty ? nil : alias)
    try announce("CollectionCreated", of: collection)
    try service.announceLockStates()
    return [.path(collection.path), Secrets.nothing]
  }

  private func setAlias(_ arguments: BusValue) throws -> [BusValue] {
    try requireLeaveToWait()
    let (alias, path) = (try arguments[0].text(), try arguments[1].text())
    if case .collection(let collection)? = try object(at: path) {
      try keyring.setAlias(alias, to: collection)
    } else {
      guard path == "/" else { throw Secrets.noSuchObject }
      try keyring.setAlias(alias, to: nil)
    }
    return []
  }

  private func search(_ arguments: BusValue) throws -> [BusValue] {
    let found = try keyring.items(in: nil, matching: arguments[0].attributes()).map {
      (path: $0.path, isLocked: try isLocked(.item($0)))
    }
    return [false, true].map { isLocked in .paths(found.filter { $0.isLocked == isLocked }.map(\.path)) }
  }

  /// A locked item is an error. Left out, it would pass for a missing one.
  private func secrets(_ arguments: BusValue) throws -> [BusValue] {
    let session = try client.session(at: arguments[1])
    let items = try arguments[0].elements().compactMap { path -> (BusValue, Keychain.Item)? in
      if case .item(let item)? = try object(at: path.text()) { (path, item) } else { nil }
    }
    if try !items.allSatisfy({ try keyring.isAtHand($1) }) { try requireLeaveToWait() }
    return [.array(of: "{o(oayays)}", try items.map { .entry($0, try secret(of: $1, in: session)) })]
  }
}
