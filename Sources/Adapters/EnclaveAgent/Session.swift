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

  private let broker: Broker
  private let access: SocketAccess
  private let caller: Caller
  private let willPrompt: @Sendable () -> Void
  private var hashers: [UInt8: MessageHasher] = [:]

  private var store: KeyStore { broker.enclave.keys }
  private var keychain: Keychain.Blocking { Keychain(enclave: broker.enclave).blocking }

  init(_ service: AgentService, _ caller: Caller, willPrompt: @escaping @Sendable () -> Void) {
    broker = service.broker
    access = service.access
    self.caller = caller
    self.willPrompt = willPrompt
  }

  /// The last is *done* or *failure*. A listing uses nothing, so only its failure is logged.
  func replies(to body: SecretBytes) -> [AgentMessage] {
    var request = ClientRequest(.unknown, from: caller)
    request.willPrompt = willPrompt
    do {
      var message = try AgentMessage(decoding: body)
      var done = AgentMessage(.done)
      switch message.kind {
      case .keys: return try keys(&message, &request) + [done]
      case .certificates: return try certificates(&message, &request) + [done]
      case .listSecrets: return try secrets(&message, &request) + [done]
      case .hash:
        done.put(.result, try hash(&message))
        return [done]
      case .sign: done.put(.result, try sign(&message, &request))
      case .agree: done.put(.result, secret: try agree(&message, &request))
      case .getSecret: done.put(.result, secret: try getSecret(&message, &request))
      case .setSecret: try setSecret(&message, &request)
      case .deleteSecret: try deleteSecret(&message, &request)
      case .done, .item, .waiting, .failure: throw AgentMessage.malformed
      }
      try broker.recordSuccess(of: request)
      return [done]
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
    let (name, point) = (try message.text(.keyName).required(), try message.bytes(.point).required())
    request.keyName = name
    try message.finish()
    let key = try access.key(named: name, in: store)
    guard key.publicKey.point == point else {
      throw EnclaveError(
        .notFound, "The key \"\(name)\" has been replaced by another of that name.", hint: "Look the key up again.")
    }
    request.concern(key)
    return key
  }

  private func readPrompting(_ message: inout AgentMessage, _ request: inout ClientRequest) throws {
    request.reason = try message.text(.reason)?.cut(toBytes: ClientRequest.longestReason)
    request.mayPrompt = message.bytes(.noPrompt) == nil
    let seconds = try message.number(.reuseSeconds, as: UInt32.self) ?? 0
    guard seconds <= AgentMessage.longestReuseSeconds else { throw AgentMessage.malformed }
    request.batchTime = .seconds(seconds)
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

  // MARK: Secrets

  private func secrets(_ message: inout AgentMessage, _ request: inout ClientRequest) throws -> [AgentMessage] {
    request.operation = .listSecrets
    let (service, account, group) = (try message.text(.service), try message.text(.account), try message.text(.group))
    try message.finish()
    if let group { try access.require(group: group) }
    let entries = try keychain.entries(service: service, account: account, group: group)
    return try AgentMessage.listing(entries.filter { access.serves(group: $0.name.group) }, under: access)
  }

  private func getSecret(_ message: inout AgentMessage, _ request: inout ClientRequest) throws -> SecretBytes {
    request.operation = .getSecret
    try readPrompting(&message, &request)
    let expected = try message.accessControl()
    let name = try name(&message, &request)
    return try broker.withContext(for: request, subject: name.asSubject) {
      try keychain.secret(name, expecting: expected, context: $0)
    }
  }

  private func setSecret(_ message: inout AgentMessage, _ request: inout ClientRequest) throws {
    request.operation = .setSecret
    try readPrompting(&message, &request)
    let (value, change) = (try message.secret(.value).required(), try message.change())
    let name = try name(&message, &request)
    try broker.withContext(for: request, subject: name.asSubject) {
      try keychain.write(value, for: name, change, context: $0)
    }
  }

  private func deleteSecret(_ message: inout AgentMessage, _ request: inout ClientRequest) throws {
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
