import TPMEnclave

/// The agent protocol's two requests that a TPM key can serve: to list keys, and to sign.
struct Responder: Sendable {
  private enum Message {
    static let failure: UInt8 = 5
    static let requestIdentities: UInt8 = 11
    static let identities: UInt8 = 12
    static let requestSignature: UInt8 = 13
    static let signature: UInt8 = 14
  }

  /// With the longest names, this many still fit in the largest reply that OpenSSH reads.
  private static let mostKeysListed: Int = 1024

  let store: KeyStore
  let names: [String]?
  let signer: Signer
  let report: @Sendable (EnclaveError) -> Void

  func reply(to request: [UInt8]) -> [UInt8] {
    do {
      switch request.first {
      case Message.requestIdentities: return try identities()
      case Message.requestSignature: return try signature(for: request.dropFirst())
      // Not reported: ssh tries an extension at every login.
      default: return [Message.failure]
      }
    } catch {
      report(failure: error)
      return [Message.failure]
    }
  }

  func report(failure: any Error) {
    guard !(failure is CancellationError) else { return }
    report(failure as? EnclaveError ?? EnclaveError(.internalError, "A request failed: \(failure)."))
  }

  private func identities() throws -> [UInt8] {
    let all = try keys(onUnreadable: report(failure:))
    let listed = all.prefix(Self.mostKeysListed)
    if listed.count < all.count {
      report(
        EnclaveError(
          .inputTooLarge, "Only the first \(listed.count) of \(all.count) keys were listed.",
          hint: "Name the keys to serve."))
    }
    let entries = listed.flatMap { Wire.string($0.publicKey.openSSHBlob) + Wire.string(($0.name ?? "").utf8) }
    return [Message.identities] + Wire.integer(listed.count) + entries
  }

  private func signature(for request: ArraySlice<UInt8>) throws -> [UInt8] {
    var reader = WireReader(request)
    // The flags choose among RSA's hashes, and mean nothing for ECDSA.
    guard let blob = reader.string(), let data = reader.string(), reader.integer() != nil, reader.rest.isEmpty else {
      throw EnclaveError(.malformedInput, "A client sent a malformed request for a signature.")
    }
    // Every SSH structure holds a length, and so a zero byte. Text, such as what a JWT signs, does not.
    guard data.contains(0) else {
      throw EnclaveError(
        .malformedInput, "A client asked to sign data with no zero byte, which is not SSH's, and was refused.",
        hint: "If the agent is forwarded, the other machine may be trying to forge a token.")
    }
    guard let key = try keys(onUnreadable: { _ in }).first(where: { $0.publicKey.openSSHBlob[...] == blob }) else {
      throw EnclaveError(.notFound, "A client asked for a key that the agent does not serve.")
    }
    return [Message.signature] + Wire.string(Wire.blob(of: try signer.signature(for: data, by: key)))
  }

  /// One damaged file does not hide the other keys.
  private func keys(onUnreadable: (any Error) -> Void) throws -> [EnclaveKey] {
    let loaded: [Result<EnclaveKey, any Error>] =
      try names?.map { name in Result { try store.load(name) } } ?? store.list().map { $0.key.mapError { $0 } }
    var seen: Set<P256PublicKey> = []
    return loaded.compactMap { result in
      if case .failure(let error) = result { onUnreadable(error) }
      guard case .success(let key) = result, key.supports(.sign) else { return nil }
      return seen.insert(key.publicKey).inserted ? key : nil
    }
  }
}
