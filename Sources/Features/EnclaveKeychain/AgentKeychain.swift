import EnclaveAgentProtocol
import EnclaveCoding
import FoundationEssentials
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
    var keys: [UInt32: EnclaveKey] = [:]
    return try agent.exchange(request).items.map { listing in
      var listing = listing
      let name = try listing.name()
      if let error = try listing.error() { return Keychain.Entry(name: name, item: .failure(error)) }
      let number = try listing.number(.keyNumber, as: UInt32.self).required()
      if let file = listing.bytes(.keyFile) { keys[number] = try enclave.key(dataRepresentation: file) }
      let key = try keys[number].required()
      let item = try Keychain.Item(
        name: name, label: listing.text(.label).required(),
        created: Date(milliseconds: listing.number(.created, as: Int64.self).required()),
        modified: Date(milliseconds: listing.number(.modified, as: Int64.self).required()),
        accessControl: AccessControl(
          key.accessControl.rules, isThisDeviceOnly: listing.flag(.isThisDeviceOnly).required()),
        isLost: listing.flag(.isLost).required(), key: key)
      return Keychain.Entry(name: name, item: .success(item))
    }
  }

  func secret(_ name: Keychain.Name, expecting wanted: AccessControl?, context: AuthenticationContext?) throws
    -> SecretBytes
  {
    var request = AgentMessage(.getSecret)
    request.put(name)
    request.put(.rules, wanted?.encoded)
    var reply = try agent.exchange(request, context: context, mayReuse: true)
    return try reply.result.secret(.result).required()
  }

  func write(_ value: SecretBytes, for name: Keychain.Name, _ change: Keychain.Change, context: AuthenticationContext?)
    throws
  {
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
        listing.put(.isLost, flag: item.isLost)
      }
      return listing
    }
  }
}
