import EnclaveCoding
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
  /// The digits of `{"alg":"ES256"}`.
  private static let shortestHeader: Int = 20

  let store: KeyStore
  let names: [String]?
  let signer: Signer
  let report: @Sendable (EnclaveError) -> Void

  func reply(to request: some Collection<UInt8>) -> [UInt8] {
    do {
      switch request.first {
      case Message.requestIdentities: return try identities()
      case Message.requestSignature: return try signature(for: ArraySlice(request.dropFirst()))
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
    let entries = listed.flatMap { SSHWire.string($0.publicKey.openSSHBlob) + SSHWire.string(($0.name ?? "").utf8) }
    return [Message.identities] + SSHWire.integer(listed.count) + entries
  }

  private func signature(for request: ArraySlice<UInt8>) throws -> [UInt8] {
    var reader = SSHReader(request)
    // The flags choose among RSA's hashes, and mean nothing for ECDSA.
    guard let blob = reader.string(), let data = reader.string(), reader.integer() != nil, reader.rest.isEmpty else {
      throw EnclaveError(.malformedInput, "A client sent a malformed request for a signature.")
    }
    try Self.refuseForgery(data)
    guard let key = try keys(onUnreadable: { _ in }).first(where: { $0.publicKey.isNamed(byOpenSSHBlob: blob) }) else {
      throw EnclaveError(.notFound, "A client asked for a key that the agent does not serve.")
    }
    return [Message.signature] + SSHWire.string(SSHWire.blob(of: try signer.signature(for: data, by: key)))
  }

  /// The same key may sign tokens, requests, webhooks and lines of a log, which a client must not be able to forge.
  /// SSH's own structures hold a length, and so a zero byte. A random challenge of 32 bytes passes for text about once
  /// in 100 million times.
  private static func refuseForgery(_ data: ArraySlice<UInt8>) throws {
    let isText = !data.contains(0) && String(validating: data, as: UTF8.self) != nil
    guard isText || startsAsWebSignature(data) else { return }
    throw EnclaveError(
      .malformedInput, "A client asked to sign text or a web token, which is not SSH's, and was refused.",
      hint: "If the agent is forwarded, the other machine may be trying to forge a token.")
  }

  /// A header in base64, then a dot. What follows can be any bytes, where the payload is unencoded (RFC 7797).
  private static func startsAsWebSignature(_ data: ArraySlice<UInt8>) -> Bool {
    guard let dot = data.firstIndex(of: UInt8(ascii: ".")), dot - data.startIndex >= shortestHeader else {
      return false
    }
    return data[..<dot].allSatisfy { (0x21..<0x7f).contains($0) }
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

/// Signs under a context for each request, so that no request waits for another's prompt or reuses its answer.
struct Signer: Sendable {
  private static let userAuthenticationRequest: UInt8 = 50
  private static let longestQuotation: Int = 32

  private let credentials: CredentialProvider
  private let reason: String?

  init(credentials: CredentialProvider, reason: String?) {
    self.credentials = credentials.neverResendingRefusedSecrets()
    self.reason = reason
  }

  func signature(for data: ArraySlice<UInt8>, by key: EnclaveKey) throws -> P256Signature {
    let context = AuthenticationContext(reason: reason ?? Self.purpose(of: data), credentials: credentials)
    return try key.blocking.signature(for: data, context: context)
  }

  /// Read from the very bytes that get signed: a login (RFC 4252, 7), or the format of `ssh-keygen -Y sign`.
  private static func purpose(of data: ArraySlice<UInt8>) -> String {
    func quoted(_ text: ArraySlice<UInt8>) -> String {
      let shown = String(decoding: text.prefix(longestQuotation), as: UTF8.self).printable
      return "\"\(shown)\(text.count > longestQuotation ? "..." : "")\""
    }
    var (file, login) = (SSHReader(data), SSHReader(data))
    if file.bytes(6)?.elementsEqual("SSHSIG".utf8) == true, let namespace = file.string() {
      return "An SSH signature for \(quoted(namespace))"
    }
    if login.string() != nil, login.byte() == userAuthenticationRequest, let user = login.string() {
      return "An SSH login as \(quoted(user))"
    }
    return "A request to the SSH agent"
  }
}
