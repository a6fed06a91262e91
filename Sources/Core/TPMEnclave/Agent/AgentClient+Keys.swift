import EnclaveAgentProtocol
import EnclaveCrypto
import EnclavePKI
import EnclaveSystem
import EnclaveTPMStructures
import FoundationEssentials

extension AgentClient {
  /// With no name, every key that the socket serves.
  func keys(named name: String?, for enclave: Enclave) throws -> [KeyStore.Entry] {
    var request = AgentMessage(.keys)
    request.put(.keyName, text: name)
    return try exchange(request).items.map { item in
      var item = item
      let name = try item.text(.keyName).required()
      if let error = try item.error() { return KeyStore.Entry(name: name, key: .failure(error)) }
      do {
        let file = try KeyFile(item.bytes(.keyFile).required(), describedAs: "The agent's key")
        let flags = try KeyFlags(rawValue: item.number(.keyFlags, as: UInt8.self).required())
        var key = EnclaveKey(file: file, name: name, enclave: enclave)
        key.usesEarlierPasscodeAtAgent = flags.contains(.usesEarlierPasscode)
        return KeyStore.Entry(name: name, key: .success(key))
      } catch let error as EnclaveError {
        return KeyStore.Entry(name: name, key: .failure(error))
      }
    }
  }

  func makeKey(accessControl: AccessControl, usage: KeyUsage, context: AuthenticationContext?) throws -> KeyFile {
    try requireNoPassword(in: context, for: accessControl)
    var request = AgentMessage(.createKey)
    request.put(.rules, accessControl.encoded)
    request.put(.usage, number: usage.rawValue)
    var reply = try exchange(request, context: context, mayReuse: false)
    return try KeyFile(reply.result.bytes(.keyFile).required(), describedAs: "The agent's key")
  }

  /// The agent would ask for a new password, and the one that the caller chose would open nothing.
  package func requireNoPassword(in context: AuthenticationContext?, for accessControl: AccessControl?) throws {
    guard accessControl?.rules.hasPassword == true,
      context?.provider.known(CredentialRequest(.password, isNew: true, message: "")) != nil
    else { return }
    throw EnclaveError(
      .invalidArgument, "A password cannot be sent to an agent.", hint: "Give none, and the agent will ask for one.")
  }

  func certificates(ofKey name: String) throws -> [Certificate] {
    var request = AgentMessage(.certificates)
    request.put(.keyName, text: name)
    return try exchange(request).items.map { item in
      var item = item
      if let error = try item.error() { throw error }
      return try Certificate(startOf: item.bytes(.certificate).required()[...]).required()
    }
  }
}

extension AgentClient: KeyOperator {
  func signature(forDigest digest: [UInt8], by key: EnclaveKey, context: AuthenticationContext?) throws -> P256Signature
  {
    var connection: UnixSocket?
    return try signature(forDigest: digest, by: key, context: context, over: &connection)
  }

  func sign(_ batch: some SigningBatch, by key: EnclaveKey, context: AuthenticationContext?) throws {
    var connection: UnixSocket?
    while let digest = try batch.nextDigest() {
      try batch.write(signature(forDigest: digest, by: key, context: context, over: &connection))
    }
  }

  func sharedSecret(with peer: P256PublicKey, of key: EnclaveKey, context: AuthenticationContext?) throws
    -> P256SharedSecret
  {
    var (request, connection): (AgentMessage, UnixSocket?) = (AgentMessage(.agree), nil)
    request.put(.peer, peer.point)
    let secret = try result(of: request, by: key, context: context, over: &connection)
    guard secret.count == peer.x.count else { throw confused }
    return P256SharedSecret(secret)
  }

  private func signature(
    forDigest digest: [UInt8], by key: EnclaveKey, context: AuthenticationContext?, over connection: inout UnixSocket?
  ) throws -> P256Signature {
    var request = AgentMessage(.sign)
    request.put(.digest, digest)
    let raw = try result(of: request, by: key, context: context, over: &connection)
    guard let signature = try? raw.withUnsafeBytes({ try P256Signature(rawRepresentation: $0) }).lowS,
      key.publicKey.isValidSignature(signature, forDigest: digest)
    else { throw confused }
    return signature
  }

  /// A key that needs nobody goes over `connection`, and so never waits behind the context's prompt.
  private func result(
    of request: AgentMessage, by key: EnclaveKey, context: AuthenticationContext?, over connection: inout UnixSocket?
  ) throws -> SecretBytes {
    var request = request
    if let name = key.name {
      request.put(.keyName, text: name)
      request.put(.point, key.publicKey.point)
    } else if let reference = key.itemReference, key.blob.privateArea == SocketAccess.emptyPrivateArea {
      request.put(.reference, reference)
      request.put(.point, key.publicKey.point)
    } else {
      request.put(.keyFile, Array(key.dataRepresentation))
    }
    var reply =
      try key.needsNobody ? exchange(request, over: &connection) : exchange(request, context: context, mayReuse: true)
    return try reply.result.secret(.result).required()
  }
}

/// What a listing says of a key, for clients that cannot read its file or see its home.
private struct KeyFlags: OptionSet {
  let rawValue: UInt8

  static let generatedInTPM: KeyFlags = KeyFlags(rawValue: 1)
  static let nonExportable: KeyFlags = KeyFlags(rawValue: 2)
  static let software: KeyFlags = KeyFlags(rawValue: 4)
  static let usesEarlierPasscode: KeyFlags = KeyFlags(rawValue: 8)
}

extension EnclaveKey {
  /// The agent's side of `AgentClient.keys`.
  package func listing(under access: SocketAccess) throws -> AgentMessage {
    let flags: KeyFlags = [
      wasGeneratedInTPM ? .generatedInTPM : [], isNonExportable ? .nonExportable : [], isSoftware ? .software : [],
      usesEarlierPasscode ? .usesEarlierPasscode : [],
    ]
    var item = AgentMessage(.item)
    item.put(.keyName, text: name)
    item.put(.point, publicKey.point)
    item.put(.keyFile, try access.file(of: self))
    item.put(.usage, number: usage.rawValue)
    item.put(.keyFlags, number: flags.rawValue)
    return item
  }
}
