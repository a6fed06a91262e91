import EnclaveBus
import EnclaveCoding
import EnclaveCrypto
import EnclaveKeychain
import EnclaveSystem
import TPMEnclave

/// What an object offers. It is made for one call.
struct Interface {
  struct Method {
    let name: String
    let inputs: [String]
    let outputs: [String]
    let run: (_ arguments: BusValue) throws -> [BusValue]

    init(
      _ name: String, _ inputs: [String], gives outputs: [String] = [], run: @escaping (BusValue) throws -> [BusValue]
    ) {
      self.name = name
      self.inputs = inputs
      self.outputs = outputs
      self.run = run
    }
  }

  struct Property {
    let name: String
    let type: String
    let get: () throws -> BusValue
    var set: ((BusValue) throws -> Void)?
  }

  let name: String
  var methods: [Method] = []
  var properties: [Property] = []
  var signals: KeyValuePairs<String, [String]> = [:]

  fileprivate var xml: String {
    func arguments(_ types: [String], _ direction: String = "") -> String {
      types.map { "<arg type='\($0)'\(direction)/>" }.joined()
    }
    let parts =
      methods.map {
        "<method name='\($0.name)'>\(arguments($0.inputs, " direction='in'"))\(arguments($0.outputs, " direction='out'"))</method>"
      }
      + properties.map {
        "<property name='\($0.name)' type='\($0.type)' access='\($0.set == nil ? "read" : "readwrite")'/>"
      }
      + signals.map { "<signal name='\($0)'>\(arguments($1))</signal>" }
    return "<interface name='\(name)'>\(parts.joined())</interface>"
  }
}

/// One call from a client: it finds the object and the method, and has the standard interfaces.
struct Call: Sendable {
  /// Sends the call to the thread that may wait, where it starts again.
  struct WouldWait: Error {}

  enum Object {
    case service, session, prompt
    case collection(KeyringCollection)
    case item(Keychain.Item)
    /// It only has others beneath it.
    case folder
  }

  let message: BusMessage
  let client: Client
  let service: SecretService
  private var mayWait: Bool = false

  init(_ message: BusMessage, from client: Client, to service: SecretService) {
    self.message = message
    self.client = client
    self.service = service
  }

  var keyring: Keyring { service.keyring }

  var allowedToWait: Call {
    var call = self
    call.mayWait = true
    return call
  }

  func requireLeaveToWait() throws { if !mayWait { throw WouldWait() } }

  func perform() throws -> [BusValue] {
    guard let object = try object(at: message.path) else { throw Secrets.noSuchObject }
    let own = interface(of: object)
    let interfaces = [own, own.map(properties)].compactMap { $0 }
    let offered = (interfaces + [introspection(of: object, interfaces)]).filter {
      ["", $0.name].contains(message.interface)
    }
    guard let method = offered.lazy.flatMap(\.methods).first(where: { $0.name == message.member }) else {
      throw BusError(standard: "UnknownMethod", "That object has no method \(message.member).")
    }
    guard method.inputs.joined() == message.signature else {
      throw BusError(standard: "InvalidArgs", "\(method.name) takes (\(method.inputs.joined())).")
    }
    return try method.run(message.body)
  }

  func object(at path: String) throws -> Object? {
    guard path.hasPrefix(Secrets.root + "/") else {
      return path == Secrets.root ? .service : path == "/" || Secrets.root.hasPrefix(path + "/") ? .folder : nil
    }
    let parts = path.dropFirst(Secrets.root.count).split(separator: "/").map(String.init)
    switch (parts.first, parts.count) {
    case ("collection", 1): return .folder
    case ("session", 2): return client.state.withLock { $0.sessions[path] }.map { _ in .session }
    case ("prompt", 2): return client.state.withLock { $0.prompts[path] }.map { _ in .prompt }
    case ("collection", 2): return try keyring.collection(named: parts[1]).map(Object.collection)
    case ("aliases", 2): return try keyring.collection(aliased: parts[1]).map(Object.collection)
    case ("collection", 3), ("aliases", 3):
      let name = try parts[0] == "aliases" ? keyring.collection(aliased: parts[1])?.name : parts[1]
      return try [UInt8](hex: parts[2]).flatMap(keyring.item).flatMap {
        $0.details.collection == name ? .item($0) : nil
      }
    default: return nil
    }
  }

  private func interface(of object: Object) -> Interface? {
    switch object {
    case .service: serviceInterface
    case .session: sessionInterface
    case .prompt: promptInterface
    case .collection(let collection): interface(of: collection)
    case .item(let item): interface(of: item)
    case .folder: nil
    }
  }

  private func properties(of own: Interface) -> Interface {
    func all(_ arguments: BusValue) throws -> [Interface.Property] {
      try ["", own.name].contains(arguments[0].text()) ? own.properties : []
    }
    func named(_ arguments: BusValue) throws -> Interface.Property {
      guard let property = try all(arguments).first(where: { try $0.name == arguments[1].text() }) else {
        throw BusError(standard: "UnknownProperty", "That object has no such property.")
      }
      return property
    }
    let methods: [Interface.Method] = [
      .init("Get", ["s", "s"], gives: ["v"]) { [.variant(try named($0).get())] },
      .init("GetAll", ["s"], gives: ["a{sv}"]) { [.properties(try all($0).map { ($0.name, try $0.get()) })] },
      .init("Set", ["s", "s", "v"]) { arguments in
        guard let set = try named(arguments).set else {
          throw BusError(standard: "PropertyReadOnly", "That cannot be set.")
        }
        try set(arguments[2])
        return []
      },
    ]
    return Interface(
      name: Bus.propertiesInterface, methods: methods, signals: ["PropertiesChanged": ["s", "a{sv}", "as"]])
  }

  private func introspection(of object: Object, _ interfaces: [Interface]) -> Interface {
    let method = Interface.Method("Introspect", [], gives: ["s"]) { _ in
      let nodes = try children(of: object).map { "<node name='\($0)'/>" }
      return [.string("<node>\((interfaces.map(\.xml) + nodes).joined())</node>")]
    }
    return Interface(name: "org.freedesktop.DBus.Introspectable", methods: [method])
  }

  private func children(of object: Object) throws -> [String] {
    switch object {
    case .service: ["collection"]
    case .collection(let collection): try keyring.items(in: collection.name).map(\.details.reference.hex)
    case .folder where message.path.hasPrefix(Secrets.root): try keyring.collections().map(\.name)
    case .folder: Secrets.root.dropFirst(message.path.count).split(separator: "/").prefix(1).map(String.init)
    default: []
    }
  }
}
