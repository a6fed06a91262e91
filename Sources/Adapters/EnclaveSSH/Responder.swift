import EnclaveCoding
import TPMEnclave

/// Answers one connection. A TPM key can serve two of the protocol's requests: to list keys, and to sign.
struct Responder {
  private enum Message {
    static let failure: UInt8 = 5
    static let success: UInt8 = 6
    static let requestIdentities: UInt8 = 11
    static let identities: UInt8 = 12
    static let requestSignature: UInt8 = 13
    static let signature: UInt8 = 14
    static let extend: UInt8 = 27
  }

  /// With the longest names, this many still fit in the largest reply that OpenSSH reads.
  private static let mostKeysListed: Int = 1024
  /// The digits of `{"alg":"ES256"}`.
  private static let shortestHeader: Int = 20

  private static let userAuthenticationRequest: UInt8 = 50
  private static let longestQuotation: Int = 32

  private let broker: Broker
  private let access: SocketAccess
  private let caller: Caller
  private var bindings: SessionBindings = SessionBindings()

  init(_ broker: Broker, access: SocketAccess, caller: Caller) {
    self.broker = broker
    self.access = access
    self.caller = caller
  }

  mutating func reply(to message: some Collection<UInt8>) -> [UInt8] {
    var request = ClientRequest(.unknown, from: caller)
    do {
      switch message.first {
      case Message.requestIdentities:
        request.operation = .listKeys
        return try identities(request)
      case Message.requestSignature:
        request.operation = .sign
        return try signature(for: ArraySlice(message.dropFirst()), &request)
      case Message.extend: return [bindings.add(ArraySlice(message.dropFirst())) ? Message.success : Message.failure]
      default: return [Message.failure]
      }
    } catch {
      broker.record(request, failure: error)
      return [Message.failure]
    }
  }

  private func identities(_ request: ClientRequest) throws -> [UInt8] {
    let all = try keys(onUnreadable: { broker.record(request, failure: $0) })
    let listed = all.prefix(Self.mostKeysListed)
    if listed.count < all.count {
      broker.record(
        request,
        failure: EnclaveError(
          .inputTooLarge, "Only the first \(listed.count) of \(all.count) keys were listed.",
          hint: "Name the keys to serve."))
    }
    let entries = listed.flatMap { SSHWire.string($0.publicKey.openSSHBlob) + SSHWire.string(($0.name ?? "").utf8) }
    return [Message.identities] + SSHWire.integer(listed.count) + entries
  }

  private func signature(for message: ArraySlice<UInt8>, _ request: inout ClientRequest) throws -> [UInt8] {
    var reader = SSHReader(message)
    // The flags choose among RSA's hashes, and mean nothing for ECDSA.
    guard let blob = reader.string(), let data = reader.string(), reader.integer() != nil, reader.rest.isEmpty else {
      throw EnclaveError(.malformedInput, "A client sent a malformed request for a signature.")
    }
    let digest = try HashAlgorithm.sha256.hash(data)
    request.digest = digest
    describe(data, in: &request)
    try Self.refuseForgery(data)
    guard let key = try keys(onUnreadable: { _ in }).first(where: { $0.publicKey.isNamed(byOpenSSHBlob: blob) }) else {
      throw EnclaveError(.notFound, "A client asked for a key that the agent does not serve.")
    }
    request.concern(key)
    let signature = try broker.signature(forDigest: digest, by: key, for: request)
    try broker.recordSuccess(of: request)
    return [Message.signature] + SSHWire.string(SSHWire.blob(of: signature))
  }

  /// Read from the very bytes that get signed: a login (RFC 4252, 7), or the format of `ssh-keygen -Y sign`.
  private func describe(_ data: ArraySlice<UInt8>, in request: inout ClientRequest) {
    func quoted(_ text: ArraySlice<UInt8>) -> String {
      String(decoding: text.prefix(2 * Self.longestQuotation), as: UTF8.self).quoted(toBytes: Self.longestQuotation)
    }
    var (file, login) = (SSHReader(data), SSHReader(data))
    var (purpose, host): (String, String?) = ("A request to the SSH agent", nil)
    if file.bytes(6)?.elementsEqual("SSHSIG".utf8) == true, let namespace = file.string() {
      purpose = "An SSH signature for \(quoted(namespace))"
    } else if let session = login.string(), login.byte() == Self.userAuthenticationRequest, let user = login.string() {
      host = bindings.host(ofSession: session, loginNaming: Self.hostKey(inLogin: login))?.inWords(for: caller)
      purpose = "An SSH login as \(quoted(user)) to \(host ?? "an unknown host")"
    }
    if bindings.isForwarded {
      purpose = "FORWARDED from \(bindings.firstHop?.inWords(for: caller) ?? "an unknown host"). \(purpose)"
    }
    request.purpose = purpose
    request.isForwarded = bindings.isForwarded
    request.details = [("host", JSON(host)), ("forwarded", .bool(bindings.isForwarded))]
  }

  /// The server's key, if the rest of a login is bound to one (OpenSSH's PROTOCOL, 3.1).
  private static func hostKey(inLogin rest: SSHReader) -> HostKey? {
    var reader = rest
    let (_, method, _) = (reader.string(), reader.string(), reader.byte())
    let (_, _, host) = (reader.string(), reader.string(), reader.string())
    return method?.elementsEqual("publickey-hostbound-v00@openssh.com".utf8) == true ? host.flatMap(HostKey.init) : nil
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
    var seen: Set<P256PublicKey> = []
    return try access.keys(in: broker.enclave.keys).compactMap { entry in
      if case .failure(let error) = entry.key { onUnreadable(error) }
      guard case .success(let key) = entry.key, key.supports(.sign) else { return nil }
      return seen.insert(key.publicKey).inserted ? key : nil
    }
  }
}
