import EnclaveAgentProtocol
import EnclaveCoding
import EnclaveKeychain
import TPMEnclave

// Items by query.
extension Session {
  func findItems(_ message: inout AgentMessage, _ request: inout ClientRequest) throws -> [AgentMessage] {
    request.operation = .listSecrets
    return try AgentMessage.listing(keychain.entries(matching: query(&message, &request)), under: access)
  }

  func addItem(_ message: inout AgentMessage, _ request: inout ClientRequest) throws -> [AgentMessage] {
    request.operation = .setSecret
    try readPrompting(&message, &request)
    let key = try message.bytes(.keyFile).map {
      try access.admit(brought: broker.enclave.key(dataRepresentation: $0), for: .all)
    }
    var draft = try ItemDraft(
      message.secret(.value).map(ItemDraft.Content.value) ?? key.map(ItemDraft.Content.key) ?? .newKey,
      ItemDetails(decoding: message.bytes(.details).required()), accessControl: message.accessControl().required())
    draft.group = try message.text(.group) ?? access.groups?.first
    draft.label = try message.text(.label).required()
    try message.finish()
    try access.require(group: draft.group ?? "")
    let item = try broker.withContext(for: request, subject: []) { try keychain.add(draft, context: $0) }
    request.details = [("secret", .object(item.name.members))]
    return try AgentMessage.listing([Keychain.Entry(item)], under: access)
  }

  func updateItems(_ message: inout AgentMessage, _ request: inout ClientRequest) throws -> UInt32 {
    request.operation = .setSecret
    try readPrompting(&message, &request)
    let change = try ItemChange(decoding: message.bytes(.change).required(), value: message.secret(.value))
    let query = try query(&message, &request)
    if let group = change.group { try access.require(group: group) }
    let count = try broker.withContext(for: request, subject: []) { try keychain.update(query, change, context: $0) }
    request.details.append(("count", .integer(count)))
    return UInt32(clamping: count)
  }

  func deleteItems(_ message: inout AgentMessage, _ request: inout ClientRequest) throws -> UInt32 {
    request.operation = .deleteSecret
    let count = try keychain.delete(query(&message, &request))
    request.details.append(("count", .integer(count)))
    return UInt32(clamping: count)
  }

  /// The key in the TPM that an item is.
  func key(ofItem reference: [UInt8]) throws -> EnclaveKey {
    var query = ItemQuery(reference: reference)
    query.access = access
    guard let item = try keychain.entries(matching: query).first?.item.get(), item.details.isTPMKey else {
      throw EnclaveError(.notFound, "That key is no longer in the keychain.")
    }
    var key = item.key
    key.owner = "the key \(item.name)"
    return key
  }

  /// Reads the rest of a request that has a query.
  private func query(_ message: inout AgentMessage, _ request: inout ClientRequest) throws -> ItemQuery {
    var query = try ItemQuery(decoding: message.bytes(.query).required())
    try message.finish()
    request.details = [("query", query.inLog)]
    if let group = query.group { try access.require(group: group) }
    query.access = access
    return query
  }
}

extension ItemQuery {
  /// Only what names an item, since an app may keep anything in its other attributes.
  fileprivate var inLog: JSON {
    let naming = ["svce", "srvr", "acct", "atag"].compactMap { name in attributes[name].map { (name, $0.json) } }
    return .object([("class", JSON(kind?.name)), ("group", JSON(group))] + naming)
  }
}

// Secrets by name.
extension Session {
  func secrets(_ message: inout AgentMessage, _ request: inout ClientRequest) throws -> [AgentMessage] {
    request.operation = .listSecrets
    let (service, account, group) = (try message.text(.service), try message.text(.account), try message.text(.group))
    try message.finish()
    if let group { try access.require(group: group) }
    let entries = try keychain.entriesWithKeys(service: service, account: account, group: group)
    return try AgentMessage.listing(entries.filter { access.serves(group: $0.name.group) }, under: access)
  }

  func getSecret(_ message: inout AgentMessage, _ request: inout ClientRequest) throws -> SecretBytes {
    request.operation = .getSecret
    try readPrompting(&message, &request)
    let (expected, reference) = (try message.accessControl(), message.bytes(.reference))
    let name = try name(&message, &request)
    return try broker.withContext(for: request, subject: name.asSubject) {
      try keychain.secret(name, reference: reference, expecting: expected, context: $0)
    }
  }

  func setSecret(_ message: inout AgentMessage, _ request: inout ClientRequest) throws {
    request.operation = .setSecret
    try readPrompting(&message, &request)
    let (value, change) = (try message.secret(.value).required(), try message.change())
    let name = try name(&message, &request)
    try broker.withContext(for: request, subject: name.asSubject) {
      try keychain.write(value, for: name, change, context: $0)
    }
  }

  func deleteSecret(_ message: inout AgentMessage, _ request: inout ClientRequest) throws {
    request.operation = .deleteSecret
    try keychain.delete(name(&message, &request))
  }

  /// Reads the rest of a request about one secret.
  private func name(_ message: inout AgentMessage, _ request: inout ClientRequest) throws -> Keychain.Name {
    let name = try message.name()
    try message.finish()
    try name.validate()
    request.details = [("secret", .object(name.members))]
    try access.require(group: name.group)
    return name
  }
}

extension Keychain.Name {
  /// No part holds NUL, so no two names give the same.
  fileprivate var asSubject: [UInt8] { Array(parts.joined(separator: [0])) }
}
