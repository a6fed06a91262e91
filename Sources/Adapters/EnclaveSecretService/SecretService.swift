// EnclaveSecretService: org.freedesktop.secrets, on the keychain's Keyring. It only translates.

import EnclaveBus
import EnclaveCoding
import EnclaveKeychain
import EnclaveSystem
import Glibc
import TPMEnclave

/// The provider on the session bus. One thread receives, and answers what it can at once; another waits for the TPM and
/// the disk; and each prompt has its own.
package final class SecretService: Sendable {
  /// How soon clients hear that another process has locked or unlocked the home.
  private static let interval: Duration = .seconds(1)

  let bus: Bus
  let broker: Broker
  let keyring: Keyring
  private let clients: Monitor<[String: Client]> = Monitor([:])
  private let waiting: Monitor<[Call]> = Monitor([])
  private let lockStates: Monitor<[String: Bool]> = Monitor([:])

  /// Takes the name, unless another provider has it. `ended` is told if the bus goes away.
  package init(_ broker: Broker, ended: @escaping @Sendable () -> Void) throws {
    self.broker = broker
    keyring = try Keyring(in: broker.enclave)
    bus = try Bus(.session)
    let (doNotQueue, isOwner): (UInt32, UInt64) = (4, 1)
    do {
      try bus.listen(to: "sender='\(Bus.daemon.owner)',member='NameOwnerChanged',arg2=''")
      guard
        try bus.call(Bus.daemon, "RequestName", .string(Secrets.name), .uint32(doNotQueue)).body[0].number() == isOwner
      else {
        throw EnclaveError(
          .alreadyExists, "Another program provides \(Secrets.name), and was left alone.",
          hint: "Import its secrets while it runs, and then stop it.")
      }
    } catch let error as BusError {
      throw EnclaveError(.unavailable, "The session bus refused the name \(Secrets.name): \(error.message.printable)")
    }
    try WorkerThread.detach { [self] in
      while let call = waiting.wait(until: nil, take: { $0.isEmpty ? nil : $0.removeFirst() }) { perform(call) }
    }
    try WorkerThread.detach { [self] in
      do { try receive() } catch { broker.record(nil, failure: error) }
      ended()
    }
  }

  private func receive() throws -> Never {
    var nextLook = Deadline(after: .zero)
    while true {
      if nextLook.hasPassed {
        try? announceLockStates()
        nextLook = Deadline(after: Self.interval)
      }
      guard let message = try bus.receive(until: nextLook) else { continue }
      if message.isCall {
        do { perform(Call(message, from: try client(named: message.sender), to: self)) } catch {
          refuse(message, error)
        }
      } else if message.sender == Bus.daemon.owner, message.member == "NameOwnerChanged" {
        guard let name = try? message.body[0].text(), let client = clients.withLock({ $0.removeValue(forKey: name) })
        else { continue }
        client.withdrawPrompts()
        broker.callerLeft(client.caller)
      }
    }
  }

  private func client(named name: String) throws -> Client {
    if let known = clients.withLock({ $0[name] }) { return known }
    let credentials = try bus.call(Bus.daemon, "GetConnectionCredentials", .string(name)).body[0].dictionary()
    let peer = try UnixSocket.Peer(
      process: pid_t(clamping: credentials["ProcessID"]?.number() ?? 0),
      user: uid_t(clamping: credentials["UnixUserID"]?.number() ?? .max))
    guard broker.admits(peer, at: Secrets.name, under: .unconfined) else {
      throw BusError(standard: "AccessDenied", "This service is for its own user alone.")
    }
    let client = Client(Caller(peer, at: Secrets.name))
    clients.withLock { $0[name] = client }
    return client
  }

  private func perform(_ call: Call) {
    do {
      try bus.answer(call.message, with: call.perform())
    } catch is Call.WouldWait {
      waiting.withLock { $0.append(call.allowedToWait) }
    } catch {
      refuse(
        call.message,
        error is BusError ? error : broker.record(ClientRequest(.unknown, from: call.client.caller), failure: error))
    }
  }

  private func refuse(_ message: BusMessage, _ failure: any Error) {
    try? bus.refuse(message, with: failure as? BusError ?? BusError(fault: failure))
  }

  // MARK: Signals

  func announce(_ signal: String, of collection: KeyringCollection) throws {
    try bus.emit(signal, from: Secrets.root, interface: Secrets.service, .path(collection.path))
  }

  func announce(_ signal: String, of item: Keychain.Item) throws {
    try bus.emit(signal, from: item.collectionPath, interface: Secrets.collection, .path(item.path))
  }

  func announce(_ property: String, _ value: BusValue, at path: String, interface: String) throws {
    try bus.emit(
      "PropertiesChanged", from: path, interface: Bus.propertiesInterface, .string(interface),
      .properties([(property, value)]),
      .array(of: "s", []))
  }

  func announceLockStates() throws {
    try lockStates.withLock { known in
      for collection in try keyring.collections() {
        let isLocked = try keyring.needsUnlock(collection)
        guard known.updateValue(isLocked, forKey: collection.name) == !isLocked else { continue }
        // Whether one that needs a person is unlocked differs from client to client.
        if isLocked || collection.rules.flags == .privateKeyUsage {
          try announce("Locked", .bool(isLocked), at: collection.path, interface: Secrets.collection)
          for item in (try? keyring.items(in: collection.name)) ?? [] {
            try announce("Locked", .bool(isLocked), at: item.path, interface: Secrets.item)
          }
        }
        try announce("CollectionChanged", of: collection)
      }
    }
  }
}

extension BusError {
  /// No fault may read as a missing object, which clients take for a missing secret.
  init(fault: any Error) {
    let error = fault as? EnclaveError
    let name =
      [.invalidArgument: "InvalidArgs", .inputTooLarge: "LimitsExceeded"][error?.code ?? .internalError] ?? "Failed"
    self.init(standard: name, (error?.description ?? "\(fault)").printable)
  }
}

/// One program on the bus. Its sessions and prompts are its own, and go with it.
final class Client: Sendable {
  struct Prompt {
    /// The collections and items to unlock.
    let objects: [String]
    let cancellation: Cancellation = Cancellation()
    var isShown: Bool = false
  }

  struct State {
    var sessions: [String: TransferSession] = [:]
    var prompts: [String: Prompt] = [:]
    /// Until when, on the boot clock, a person's answer opens each collection.
    var answered: [String: Duration] = [:]
  }

  private static let mostObjects: Int = 4096

  let caller: Caller
  let state: Monitor<State> = Monitor(State())

  init(_ caller: Caller) { self.caller = caller }

  func newPath(under kind: String) throws -> String {
    guard state.withLock({ $0.sessions.count + $0.prompts.count }) < Self.mostObjects else {
      throw BusError(
        standard: "LimitsExceeded", "A client may have \(Self.mostObjects) sessions and prompts. Close some.")
    }
    return "\(Secrets.root)/\(kind)/\(Files.randomName())"
  }

  func session(at path: BusValue) throws -> TransferSession {
    guard let session = try state.withLock({ $0.sessions[try path.text()] }) else { throw Secrets.noSession }
    return session
  }

  fileprivate func withdrawPrompts() {
    for prompt in state.withLock({ $0.prompts.values }) { prompt.cancellation.cancel() }
  }
}
