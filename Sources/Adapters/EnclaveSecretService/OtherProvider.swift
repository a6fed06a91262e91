import EnclaveBus
import EnclaveCoding
import EnclaveCrypto
import EnclaveKeychain
import EnclaveSystem

/// A client of whichever provider is running, which reads all that it has.
package struct OtherProvider {
  private static let patienceAtPrompt: Duration = .seconds(300)
  /// gnome-keyring's, which is meant to end with the login.
  private static let transientCollection: String = "\(Secrets.root)/collection/session"

  private let bus: Bus
  private let mayPrompt: Bool
  /// Its unique name, so that no other provider is started or takes over meanwhile.
  private let owner: String

  /// Unlocks what is locked, through the provider's own prompts. It throws rather than leave anything out.
  package static func readAll(mayPrompt: Bool) throws -> [Keyring.Foreign] {
    do {
      return try OtherProvider(mayPrompt: mayPrompt).collections()
    } catch let error as BusError {
      throw EnclaveError(
        .unavailable, "The Secret Service could not be read: \(error.message.printable)",
        hint: "Nothing was imported. Run this in the session in which the old provider is running.")
    }
  }

  private init(mayPrompt: Bool) throws {
    bus = try Bus(.session)
    self.mayPrompt = mayPrompt
    owner = try bus.call(Bus.daemon, "GetNameOwner", .string(Secrets.name)).body[0].text()
    try bus.listen(to: "sender='\(owner)',interface='\(Secrets.prompt)',member='Completed'")
  }

  private var service: BusObject { BusObject(owner, Secrets.root, interface: Secrets.service) }

  private func collections() throws -> [Keyring.Foreign] {
    let own = try OakleyKey()
    let opened = try bus.call(
      service, "OpenSession", .string(TransferSession.encrypted), .variant(.bytes(SecretBytes(own.publicNumber)))
    ).body
    let session = try TransferSession(at: opened[1].text(), own, peer: opened[0])
    let defaultPath = try bus.call(service, "ReadAlias", .string(KeyringCollection.defaultAlias)).body[0].text()
    return try paths(bus.properties(of: service)["Collections"]).filter { $0 != Self.transientCollection }.map { path in
      let properties = try unlockedProperties(of: BusObject(owner, path, interface: Secrets.collection))
      var collection = Keyring.Foreign(
        name: String(path.split(separator: "/").last ?? ""), label: try properties["Label"]?.text() ?? "",
        isDefault: path == defaultPath)
      collection.items = try paths(properties["Items"]).map { try item(at: $0, in: session) }
      return collection
    }
  }

  private func item(at path: String, in session: TransferSession) throws -> (Keyring.Draft, Int64, Int64) {
    let item = BusObject(owner, path, interface: Secrets.item)
    let properties = try unlockedProperties(of: item)
    let (value, contentType) = try session.unwrap(bus.call(item, "GetSecret", .path(session.path)).body[0])
    guard let attributes = try properties["Attributes"]?.attributes() else { throw BusError.wrongType }
    func time(_ name: String) throws -> Int64 { try Int64(UInt32(clamping: properties[name]?.number() ?? 0)) * 1000 }
    let draft = try Keyring.Draft(
      label: properties["Label"]?.text() ?? "", attributes: attributes, value: value, contentType: contentType)
    return try (draft, time("Created"), time("Modified"))
  }

  private func paths(_ list: BusValue?) throws -> [String] {
    guard let list else { throw BusError.wrongType }
    return try list.elements().map { try $0.text() }
  }

  /// While it is locked, a provider may hide an object's label and attributes.
  private func unlockedProperties(of object: BusObject) throws -> [String: BusValue] {
    let found = try bus.properties(of: object)
    guard try found["Locked"]?.flag() == true else { return found }
    let prompt = try bus.call(service, "Unlock", .paths([object.path])).body[1].text()
    if prompt != "/", mayPrompt { try show(prompt) }
    let unlocked = try bus.properties(of: object)
    guard try unlocked["Locked"]?.flag() == false else {
      throw EnclaveError(
        .authenticationRequired,
        "\(try found["Label"]?.text().quoted(toBytes: 140) ?? object.path) stayed locked, so nothing was imported.",
        hint: "Unlock it in its provider, and try again.")
    }
    return unlocked
  }

  private func show(_ prompt: String) throws {
    try bus.call(BusObject(owner, prompt, interface: Secrets.prompt), "Prompt", .string(""))
    let deadline = Deadline(after: Self.patienceAtPrompt)
    while let signal = try bus.receive(until: deadline), signal.path != prompt {}
  }
}
