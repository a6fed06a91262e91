import EnclaveCrypto

/// What ssh has said of one connection to the agent: which hosts it is forwarded through, and which it logs in to.
/// See section 1 of OpenSSH's PROTOCOL.agent.
struct SessionBindings {
  private struct Binding {
    /// Nil unless it signed the session.
    let host: HostKey?
    let session: ArraySlice<UInt8>
    let isForwarding: Bool
  }

  private static let extensionName: String = "session-bind@openssh.com"
  /// OpenSSH's own limits.
  private static let mostBindings: Int = 16
  private static let longestSession: Int = 128

  private var bindings: [Binding] = []
  /// It is believed with no proof, since it only takes rights away. Nothing later on the connection undoes it.
  private(set) var isForwarded: Bool = false

  /// The host that this machine's own ssh forwarded the agent to.
  var firstHop: HostKey? { bindings.first(where: \.isForwarding)?.host }

  /// Any host on the way can sign another's session. So a forwarded login must name the host itself, where the
  /// server checks it.
  func host(ofSession session: ArraySlice<UInt8>, loginNaming named: HostKey?) -> HostKey? {
    let host = bindings.last { !$0.isForwarding && $0.session == session }?.host
    return host?.blob == named?.blob || (named == nil && !isForwarded) ? host : nil
  }

  /// False for another extension, and for a binding that its host did not sign.
  mutating func add(_ request: ArraySlice<UInt8>) -> Bool {
    var reader = SSHReader(request)
    guard reader.string()?.elementsEqual(Self.extensionName.utf8) == true, let key = reader.string(),
      let session = reader.string(), let signature = reader.string(), let flag = reader.byte()
    else { return false }
    if flag != 0 { isForwarded = true }
    guard bindings.count < Self.mostBindings, session.count <= Self.longestSession else { return false }
    let host = HostKey(blob: key).flatMap { $0.isValid(signature: signature, for: Array(session)) ? $0 : nil }
    bindings.append(Binding(host: host, session: ArraySlice(Array(session)), isForwarding: flag != 0))
    return host != nil
  }
}

/// A server's public key (RFC 4253, 6.6; RFC 5656, 3.1; RFC 8709, 4).
struct HostKey {
  private static let certificateSuffix: String = "-cert-v01@openssh.com"
  private static let curves: [String: VerifyingKey.Curve] = [
    "ecdsa-sha2-nistp256": .p256, "ecdsa-sha2-nistp384": .p384, "ecdsa-sha2-nistp521": .p521,
  ]
  private static let rsaHashes: [String: HashAlgorithm] = ["rsa-sha2-256": .sha256, "rsa-sha2-512": .sha512]
  /// Room for an RSA key of 16,384 bits.
  private static let longestFields: Int = 2100

  /// As known_hosts has it. Of a certificate, the key alone.
  let blob: [UInt8]
  private let key: VerifyingKey

  init?(blob given: ArraySlice<UInt8>) {
    var reader = SSHReader(given)
    guard var type = reader.string().map({ String(decoding: $0, as: UTF8.self) }) else { return nil }
    if type.hasSuffix(Self.certificateSuffix) {
      type.removeLast(Self.certificateSuffix.count)
      // Its nonce.
      _ = reader.string()
    }
    let fields = reader.rest
    guard let key = Self.key(ofType: type, from: &reader), fields.count - reader.rest.count <= Self.longestFields else {
      return nil
    }
    self.key = key
    blob = SSHWire.string(type.utf8) + fields.dropLast(reader.rest.count)
  }

  private static func key(ofType type: String, from reader: inout SSHReader) -> VerifyingKey? {
    guard let first = reader.string() else { return nil }
    if type == "ssh-ed25519" { return .ed25519(Array(first)) }
    guard let second = reader.string() else { return nil }
    if let curve = curves[type] { return .ecdsa(curve, Array(second)) }
    guard type == "ssh-rsa", first.count <= 4 else { return nil }
    return .rsa(RSAPublicKey(modulus: Array(second), exponent: first.reduce(0) { $0 << 8 | UInt32($1) }))
  }

  fileprivate func isValid(signature: ArraySlice<UInt8>, for message: [UInt8]) -> Bool {
    var reader = SSHReader(signature)
    guard let algorithm = reader.string(), let value = reader.string() else { return false }
    switch key {
    case .ecdsa(let curve, _):
      var numbers = SSHReader(value)
      guard let r = numbers.string(), let s = numbers.string(), let der = VerifyingKey.derSignature(r: r, s: s) else {
        return false
      }
      return key.isValid(signature: der, for: message, hash: curve.hash)
    case .rsa:
      guard let hash = Self.rsaHashes[String(decoding: algorithm, as: UTF8.self)] else { return false }
      return key.isValid(signature: Array(value), for: message, hash: hash)
    case .ed25519, .ed448: return key.isValid(signature: Array(value), for: message, hash: .sha512)
    }
  }
}
