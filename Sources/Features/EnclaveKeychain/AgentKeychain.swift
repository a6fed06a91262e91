import EnclaveAgentProtocol
import EnclaveCoding
import TPMEnclave

/// A keychain that is reached through an agent. Every rule is applied at the agent's end.
struct AgentKeychain {
  private let agent: AgentClient
  private let enclave: Enclave

  /// Nil for an enclave that has a home of its own.
  init?(_ enclave: Enclave) {
    guard let agent = enclave.agent else { return nil }
    self.agent = agent
    self.enclave = enclave
  }

  func entries(service: String?, account: String?, group: String?) throws -> [Keychain.Entry] {
    var request = AgentMessage(.listSecrets)
    request.put(.service, text: service)
    request.put(.account, text: account)
    request.put(.group, text: group)
    return try entries(in: agent.exchange(request).items)
  }

  func entries(matching query: ItemQuery) throws -> [Keychain.Entry] {
    var request = AgentMessage(.findItems)
    request.put(.query, try query.encoded())
    return try entries(in: agent.exchange(request).items)
  }

  private func entries(in listings: [AgentMessage]) throws -> [Keychain.Entry] {
    var keys: [UInt32: EnclaveKey] = [:]
    return try listings.map { listing in
      var listing = listing
      let name = try listing.name()
      if let error = try listing.error() { return Keychain.Entry(name: name, item: .failure(error)) }
      let number = try listing.number(.keyNumber, as: UInt32.self).required()
      if let file = listing.bytes(.keyFile) { keys[number] = try enclave.key(dataRepresentation: file) }
      let key = try keys[number].required()
      let stored = try StoredItem(
        name: name, label: listing.text(.label).required(),
        created: listing.number(.created, as: Int64.self).required(),
        modified: listing.number(.modified, as: Int64.self).required(),
        isThisDeviceOnly: listing.flag(.isThisDeviceOnly).required(), keyName: key.tpmName,
        details: listing.bytes(.details).map(ItemDetails.init(decoding:)))
      let item = Keychain.Item(stored, under: key, isLost: try listing.flag(.isLost).required())
      return Keychain.Entry(name: name, item: .success(item))
    }
  }

  func add(_ draft: ItemDraft, context: AuthenticationContext?) throws -> Keychain.Item {
    try agent.requireNoPassword(in: context, for: draft.accessControl)
    var request = AgentMessage(.addItem)
    request.put(.details, try draft.details.encoded())
    request.put(.rules, draft.accessControl.encoded)
    request.put(.group, text: draft.group)
    request.put(.label, text: draft.label)
    switch draft.content {
    case .value(let value): request.put(.value, secret: value)
    case .key(let key): request.put(.keyFile, Array(key.dataRepresentation))
    case .newKey: break
    }
    return try entries(in: agent.exchange(request, context: context, mayReuse: false).items).first.required().item.get()
  }

  func update(_ query: ItemQuery, _ change: ItemChange, context: AuthenticationContext?) throws -> Int {
    try agent.requireNoPassword(in: context, for: change.flags.map { try AccessControl($0) })
    var request = AgentMessage(.updateItems)
    request.put(.query, try query.encoded())
    request.put(.change, try change.encoded())
    request.put(.value, secret: change.value)
    return try Self.count(in: agent.exchange(request, context: context, mayReuse: true))
  }

  func delete(_ query: ItemQuery) throws -> Int {
    var request = AgentMessage(.deleteItems)
    request.put(.query, try query.encoded())
    return try Self.count(in: agent.exchange(request))
  }

  private static func count(in reply: AgentClient.Reply) throws -> Int {
    var result = reply.result
    return Int(try result.number(.count, as: UInt32.self).required())
  }

  func owner() throws -> (hasPasscode: Bool, prints: Result<[UInt8], EnclaveError>) {
    var result = try agent.exchange(AgentMessage(.describeOwner)).result
    return try (
      result.flag(.hasPasscode).required(),
      result.error().map { .failure($0) } ?? .success(result.bytes(.digest).required())
    )
  }

  func secret(
    _ name: Keychain.Name, reference: [UInt8]?, expecting wanted: AccessControl?, context: AuthenticationContext?
  ) throws -> SecretBytes {
    var request = AgentMessage(.getSecret)
    request.put(name)
    request.put(.reference, reference)
    request.put(.rules, wanted?.encoded)
    var reply = try agent.exchange(request, context: context, mayReuse: true)
    return try reply.result.secret(.result).required()
  }

  func write(_ value: SecretBytes, for name: Keychain.Name, _ change: Keychain.Change, context: AuthenticationContext?)
    throws
  {
    try agent.requireNoPassword(in: context, for: change.accessControl)
    var request = AgentMessage(.setSecret)
    request.put(name)
    request.put(.value, secret: value)
    request.put(.label, text: change.label)
    request.put(.rules, change.accessControl?.encoded)
    request.put(.writeKind, number: change.kind.rawValue)
    request.put(.isThisDeviceOnly, flag: change.export.map { $0 == .forbidden })
    _ = try agent.exchange(request, context: context, mayReuse: false)
  }

  func delete(_ name: Keychain.Name) throws {
    var request = AgentMessage(.deleteSecret)
    request.put(name)
    _ = try agent.exchange(request)
  }
}

// The agent's side of the messages above.
extension AgentMessage {
  fileprivate mutating func put(_ name: Keychain.Name) {
    for (field, part) in zip([Field.service, .account, .group], name.parts) { put(field, part) }
  }

  package mutating func name() throws -> Keychain.Name {
    try Keychain.Name(
      service: text(.service).required(), account: text(.account).required(), group: text(.group).required())
  }

  package mutating func accessControl() throws -> AccessControl? {
    try bytes(.rules).map(AccessControl.init(decoding:))
  }

  package mutating func change() throws -> Keychain.Change {
    let kind = try number(.writeKind, as: UInt8.self).flatMap(Keychain.Change.Kind.init).required()
    var change = try Keychain.Change(kind, label: text(.label), accessControl: accessControl())
    change.export = try flag(.isThisDeviceOnly).map { $0 ? .forbidden : .allowed }
    return change
  }

  /// Many items share a key, whose file goes with the first of them alone.
  package static func listing(_ entries: [Keychain.Entry], under access: SocketAccess) throws -> [AgentMessage] {
    var keyNumbers: [[UInt8]: Int] = [:]
    return try entries.map { entry in
      var listing = AgentMessage(.item)
      listing.put(entry.name)
      switch entry.item {
      case .failure(let error): listing.put(error)
      case .success(let item):
        if keyNumbers[item.key.tpmName] == nil {
          keyNumbers[item.key.tpmName] = keyNumbers.count
          listing.put(.keyFile, try access.file(of: item.key))
        }
        listing.put(.keyNumber, number: keyNumbers[item.key.tpmName].map { UInt32(clamping: $0) })
        listing.put(.label, text: item.label)
        listing.put(.created, number: item.created.milliseconds)
        listing.put(.modified, number: item.modified.milliseconds)
        listing.put(.isThisDeviceOnly, flag: item.accessControl.accessibility.isThisDeviceOnly)
        listing.put(.details, try item.stored.details?.encoded())
        listing.put(.isLost, flag: item.isLost)
      }
      return listing
    }
  }
}
