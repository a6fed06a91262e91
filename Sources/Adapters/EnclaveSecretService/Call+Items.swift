import EnclaveBus
import EnclaveCoding
import EnclaveKeychain
import EnclaveSystem
import FoundationEssentials
import TPMEnclave

// Collections and their items.
extension Call {
  func interface(of collection: KeyringCollection) -> Interface {
    Interface(
      name: Secrets.collection,
      methods: [
        .init("Delete", [], gives: ["o"]) { _ in try delete(collection) },
        .init("SearchItems", ["a{ss}"], gives: ["ao"]) {
          [.paths(try keyring.items(in: collection.name, matching: $0[0].attributes()).map(\.path))]
        },
        .init("CreateItem", ["a{sv}", "(oayays)", "b"], gives: ["o", "o"]) { try createItem($0, in: collection) },
      ],
      properties: [
        .init(name: "Items", type: "ao") { .paths(try keyring.items(in: collection.name).map(\.path)) },
        .init(
          name: "Label", type: "s", get: { .string(collection.label) }, set: { try relabel(collection, as: $0.text()) }),
        .init(name: "Locked", type: "b") { .bool(try isLocked(.collection(collection))) },
        .init(name: "Created", type: "t") { .time(collection.created) },
        .init(name: "Modified", type: "t") {
          .time(try keyring.items(in: collection.name).map(\.modified.milliseconds).reduce(collection.modified, max))
        },
      ],
      signals: ["ItemCreated": ["o"], "ItemDeleted": ["o"], "ItemChanged": ["o"]])
  }

  func interface(of item: Keychain.Item) -> Interface {
    Interface(
      name: Secrets.item,
      methods: [
        .init("Delete", [], gives: ["o"]) { _ in try delete(item) },
        .init("GetSecret", ["o"], gives: ["(oayays)"]) { [try secret(of: item, in: client.session(at: $0[0]))] },
        .init("SetSecret", ["(oayays)"]) { try setSecret($0[0], of: item) },
      ],
      properties: [
        .init(name: "Locked", type: "b") { .bool(try isLocked(.item(item))) },
        .init(
          name: "Attributes", type: "a{ss}", get: { .strings(item.details.attributes.compactMapValues(\.exactText)) },
          set: { try setAttributes($0.attributes(), of: item) }),
        .init(name: "Label", type: "s", get: { .string(item.label) }, set: { try relabel(item, as: $0.text()) }),
        .init(name: "Created", type: "t") { .time(item.created.milliseconds) },
        .init(name: "Modified", type: "t") { .time(item.modified.milliseconds) },
      ])
  }

  func secret(of item: Keychain.Item, in session: TransferSession) throws -> BusValue {
    guard try !isLocked(.item(item)) else { throw Secrets.isLocked }
    if try !keyring.isAtHand(item) { try requireLeaveToWait() }
    let value = try using(.getSecret, in: item.details.collection, guarded: item.key.needsPerson) {
      (try keyring.value(of: item, context: $0), item)
    }
    return try session.wrap(value, contentType: item.details.contentType)
  }

  // MARK: Changes

  private func requireChangeable(_ object: Object) throws {
    try requireLeaveToWait()
    if try isLocked(object) { throw Secrets.isLocked }
  }

  private func createItem(_ arguments: BusValue, in collection: KeyringCollection) throws -> [BusValue] {
    try requireChangeable(.collection(collection))
    let (properties, secret) = (try arguments[0].dictionary(), try arguments[1])
    let (value, contentType) = try client.session(at: secret[0]).unwrap(secret)
    let draft = try Keyring.Draft(
      label: properties["\(Secrets.item).Label"]?.text() ?? "",
      attributes: properties["\(Secrets.item).Attributes"]?.attributes() ?? [:],
      value: value, contentType: contentType)
    let (item, isNew) = try using(.setSecret, in: collection.name, guarded: collection.rules.asksUser) {
      let stored = try keyring.store(draft, in: collection, replacing: arguments[2].flag(), context: $0)
      return (stored, stored.item)
    }
    try service.announce(isNew ? "ItemCreated" : "ItemChanged", of: item)
    return [.path(item.path), Secrets.nothing]
  }

  private func setSecret(_ secret: BusValue, of item: Keychain.Item) throws -> [BusValue] {
    let (value, contentType) = try client.session(at: secret[0]).unwrap(secret)
    try change(item) { ($0.value, $0.contentType) = (value, contentType) }
    return []
  }

  private func setAttributes(_ attributes: [String: String], of item: Keychain.Item) throws {
    try change(item) { ($0.attributes, $0.replacesAttributes) = (attributes.mapValues(AttributeValue.text), true) }
    try service.announce("Attributes", .strings(attributes), at: item.path, interface: Secrets.item)
  }

  private func relabel(_ item: Keychain.Item, as label: String) throws {
    try change(item) { $0.label = label }
    try service.announce("Label", .string(label), at: item.path, interface: Secrets.item)
  }

  private func change(_ item: Keychain.Item, _ edit: (inout ItemChange) -> Void) throws {
    try requireChangeable(.item(item))
    var change = ItemChange()
    edit(&change)
    try using(.setSecret, in: item.details.collection, guarded: item.key.needsPerson) {
      (try keyring.change(item, change, context: $0), item)
    }
    try service.announce("ItemChanged", of: item)
  }

  private func delete(_ item: Keychain.Item) throws -> [BusValue] {
    try requireChangeable(.item(item))
    try using(.deleteSecret, in: item.details.collection, guarded: false) { _ in (try keyring.delete(item), item) }
    try service.announce("ItemDeleted", of: item)
    return [Secrets.nothing]
  }

  private func relabel(_ collection: KeyringCollection, as label: String) throws {
    try requireLeaveToWait()
    try keyring.configure(collection.name, label: label, rules: nil, context: nil)
    try service.announce("Label", .string(label), at: collection.path, interface: Secrets.collection)
    try service.announce("CollectionChanged", of: collection)
  }

  private func delete(_ collection: KeyringCollection) throws -> [BusValue] {
    try requireChangeable(.collection(collection))
    try keyring.delete(collection)
    var request = ClientRequest(.deleteSecret, from: client.caller)
    request.details = [("collection", .string(collection.name))]
    try service.broker.recordSuccess(of: request)
    try announce("CollectionDeleted", of: collection)
    return [Secrets.nothing]
  }

  /// Does something to an item with no prompt, and logs it. `body` gives its result, and the item.
  private func using<Value>(
    _ operation: ClientRequest.Operation, in collection: String, guarded: Bool,
    _ body: (AuthenticationContext?) throws -> (Value, Keychain.Item)
  ) throws -> Value {
    var request = ClientRequest(operation, from: client.caller)
    request.details = [("collection", .string(collection))]
    do {
      let (value, item) = try guarded ? withAnswers(for: collection, mayPrompt: false, body) : body(nil)
      request.details.append(("secret", .object(item.name.members)))
      try service.broker.recordSuccess(of: request)
      return value
    } catch let error as EnclaveError {
      service.broker.record(request, failure: error)
      guard error.code == .authenticationRequired else { throw BusError(fault: error) }
      client.state.withLock { $0.answered[collection] = nil }
      throw Secrets.isLocked
    }
  }
}

extension BusValue {
  fileprivate static func time(_ milliseconds: Int64) -> BusValue { .uint64(UInt64(clamping: milliseconds / 1000)) }
}
