import EnclaveAgentProtocol
import EnclaveCoding
import EnclaveCrypto
import EnclaveKeychain
import EnclavePKI
import EnclaveSystem
import TPMEnclave

/// Answers one connection's requests. Each is read to its end before any of it is done.
final class Session {
  private static let hashes: [UInt8: HashAlgorithm] = [1: .sha224, 2: .sha256, 3: .sha384, 4: .sha512]
  private static let mostHashers: UInt8 = 64

  let broker: Broker
  let access: SocketAccess
  let keychain: Keychain.Blocking
  private let caller: Caller
  private let willPrompt: @Sendable () -> Void
  private var hashers: [UInt8: MessageHasher] = [:]
  /// Whether the user has authenticated for this connection.
  private var isAuthenticated: Bool = false

  private var store: KeyStore { broker.enclave.keys }

  init(_ service: AgentService, _ caller: Caller, willPrompt: @escaping @Sendable () -> Void) {
    broker = service.broker
    access = service.access
    keychain = service.keychain
    self.caller = caller
    self.willPrompt = willPrompt
  }

  /// The last is *done* or *failure*. A listing uses nothing, so only its failure is logged.
  func replies(to body: SecretBytes) -> [AgentMessage] {
    var request = ClientRequest(.unknown, from: caller)
    request.willPrompt = willPrompt
    do {
      var message = try AgentMessage(decoding: body)
      var (items, done): ([AgentMessage], AgentMessage) = ([], AgentMessage(.done))
      switch message.kind {
      case .keys: return try keys(&message, &request) + [done]
      case .certificates: return try certificates(&message, &request) + [done]
      case .listSecrets: return try secrets(&message, &request) + [done]
      case .findItems: return try findItems(&message, &request) + [done]
      case .describeOwner: return [try describeOwner(message)]
      case .hash:
        done.put(.result, try hash(&message))
        return [done]
      case .sign: done.put(.result, try sign(&message, &request))
      case .agree: done.put(.result, secret: try agree(&message, &request))
      case .getSecret: done.put(.result, secret: try getSecret(&message, &request))
      case .setSecret: try setSecret(&message, &request)
      case .deleteSecret: try deleteSecret(&message, &request)
      case .addItem: items = try addItem(&message, &request)
      case .updateItems: done.put(.count, number: try updateItems(&message, &request))
      case .deleteItems: done.put(.count, number: try deleteItems(&message, &request))
      case .createKey: done.put(.keyFile, try createKey(&message, &request))
      case .authenticate: try authenticate(&message, &request)
      case .done, .item, .waiting, .failure: throw AgentMessage.malformed
      }
      try broker.recordSuccess(of: request)
      return items + [done]
    } catch {
      var failure = AgentMessage(.failure)
      failure.put(broker.record(request, failure: error))
      return [failure]
    }
  }

  // MARK: Keys

  private func keys(_ message: inout AgentMessage, _ request: inout ClientRequest) throws -> [AgentMessage] {
    try listing(&message, &request) { [try $0.listing(under: access)] }
  }

  private func certificates(_ message: inout AgentMessage, _ request: inout ClientRequest) throws -> [AgentMessage] {
    try listing(&message, &request) { key in
      try store.certificates(of: key).map { certificate in
        let identifiers = certificate.identifiers
        var item = AgentMessage(.item)
        item.put(.keyName, text: key.name)
        item.put(.certificate, certificate.der)
        item.put(.subject, identifiers.subject)
        item.put(.issuer, identifiers.issuer)
        item.put(.serialNumber, identifiers.serialNumber)
        return item
      }
    }
  }

  /// The items of the key that is named, or else of all, where one key's trouble hides no other.
  private func listing(
    _ message: inout AgentMessage, _ request: inout ClientRequest, items: (EnclaveKey) throws -> [AgentMessage]
  ) throws -> [AgentMessage] {
    request.operation = .listKeys
    request.keyName = try message.text(.keyName)
    try message.finish()
    if let name = request.keyName { return try items(access.key(named: name, in: store)) }
    return try access.keys(in: store).flatMap { entry in
      do { return try items(entry.key.get()) } catch let error as EnclaveError {
        var item = AgentMessage(.item)
        item.put(.keyName, text: entry.name)
        item.put(error)
        return [item]
      }
    }
  }

  private func sign(_ message: inout AgentMessage, _ request: inout ClientRequest) throws -> [UInt8] {
    request.operation = .sign
    let digest = try message.bytes(.digest).required()
    request.digest = Array(digest.prefix(HashAlgorithm.sha512.digestLength))
    let key = try key(for: .sign, &message, &request)
    return Array(try broker.signature(forDigest: digest, by: key, for: request).rawRepresentation)
  }

  private func agree(_ message: inout AgentMessage, _ request: inout ClientRequest) throws -> SecretBytes {
    request.operation = .agree
    let point = try message.bytes(.peer).required()
    request.digest = try HashAlgorithm.sha256.hash(point)
    let key = try key(for: .agree, &message, &request)
    return try broker.sharedSecret(with: P256PublicKey(x963Representation: point), of: key, for: request).bytes
  }

  /// Reads the rest of a request to use a key.
  private func key(for usage: KeyUsage, _ message: inout AgentMessage, _ request: inout ClientRequest) throws
    -> EnclaveKey
  {
    try readPrompting(&message, &request)
    if let file = message.bytes(.keyFile) {
      try message.finish()
      let key = try broker.enclave.key(dataRepresentation: file)
      request.concern(key)
      return try access.admit(brought: key, for: usage)
    }
    let (point, reference) = (try message.bytes(.point).required(), message.bytes(.reference))
    request.keyName = try message.text(.keyName)
    try message.finish()
    let named = try reference.map(key(ofItem:)) ?? access.key(named: request.keyName.required(), in: store)
    // An earlier key only opens what was encrypted to it.
    guard let key = (usage == .agree ? named.generations : [named]).first(where: { $0.publicKey.point == point }) else {
      throw EnclaveError(.notFound, "That key has been replaced by another of its name.", hint: "Look it up again.")
    }
    request.concern(key)
    return key
  }

  private func createKey(_ message: inout AgentMessage, _ request: inout ClientRequest) throws -> [UInt8] {
    request.operation = .createKey
    try readPrompting(&message, &request)
    let rules = try message.accessControl().required()
    let usage = KeyUsage(rawValue: try message.number(.usage, as: UInt8.self).required())
    try message.finish()
    try access.requireUnconfinedToMakeKey()
    let key = try broker.withContext(for: request, subject: []) {
      try broker.enclave.blocking.createKey(accessControl: rules, usage: usage, context: $0)
    }
    request.concern(key)
    return Array(key.dataRepresentation)
  }

  // MARK: The user

  private func describeOwner(_ message: AgentMessage) throws -> AgentMessage {
    try message.finish()
    var done = AgentMessage(.done)
    done.put(.hasPasscode, flag: try keychain.hasPasscode())
    switch try keychain.enrolledPrints() {
    case .success(let digest): done.put(.digest, digest)
    case .failure(let problem): done.put(problem)
    }
    return done
  }

  private func authenticate(_ message: inout AgentMessage, _ request: inout ClientRequest) throws {
    request.operation = .authenticate
    try readPrompting(&message, &request)
    let byFingerAlone = try message.flag(.byFingerAlone).required()
    try message.finish()
    request.isForWholeConnection = true
    try broker.withContext(for: request, subject: []) {
      try broker.enclave.blocking.authenticateOwner(byFingerAlone: byFingerAlone, context: $0)
    }
    isAuthenticated = true
  }

  func readPrompting(_ message: inout AgentMessage, _ request: inout ClientRequest) throws {
    request.reason = try message.text(.reason)?.cut(toBytes: ClientRequest.longestReason)
    request.mayPrompt = message.bytes(.noPrompt) == nil
    let seconds = try message.number(.reuseSeconds, as: UInt32.self) ?? 0
    guard seconds <= AgentMessage.longestReuseSeconds else { throw AgentMessage.malformed }
    request.batchTime = .seconds(seconds)
    request.isForWholeConnection = isAuthenticated && seconds > 0
  }

  /// The digest, once the message has ended.
  private func hash(_ message: inout AgentMessage) throws -> [UInt8]? {
    let slot = try message.number(.hashSlot, as: UInt8.self).required()
    let algorithm = try message.number(.hashAlgorithm, as: UInt8.self).map { try Self.hashes[$0].required() }
    let (piece, isLast) = (message.secret(.piece), message.bytes(.isLastPiece) != nil)
    try message.finish()
    guard slot < Self.mostHashers, let hasher = try algorithm.map(MessageHasher.init) ?? hashers[slot] else {
      throw EnclaveError(.invalidArgument, "This connection has started no such hash.")
    }
    hashers[slot] = isLast ? nil : hasher
    try piece?.withUnsafeBytes { try hasher.update($0) }
    return isLast ? try hasher.finish() : nil
  }
}
