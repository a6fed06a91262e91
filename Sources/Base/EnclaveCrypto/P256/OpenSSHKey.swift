import FoundationEssentials

/// The line of a `.pub`, `authorized_keys` or `known_hosts` file (RFC 5656, 3.1).
enum OpenSSHKey {
  private static let type: String = "ecdsa-sha2-nistp256"
  private static let curve: String = "nistp256"
  private static let certificateSuffix: String = "-cert-v01@openssh.com"

  private static let refusals: [String: EnclaveError] = [
    "ssh-rsa": KeyRefusal.otherAlgorithm("RSA"),
    "ssh-dss": KeyRefusal.otherAlgorithm("DSA"),
    "ssh-ed25519": KeyRefusal.otherAlgorithm("Ed25519"),
    "ecdsa-sha2-nistp384": KeyRefusal.otherCurve("P-384"),
    "ecdsa-sha2-nistp521": KeyRefusal.otherCurve("P-521"),
  ]

  static func line(for key: P256PublicKey) -> String { "\(type) \(TextEncoding.base64.string(blob(for: key)))" }

  static func blob(for key: P256PublicKey) -> [UInt8] {
    SSHWire.string(type.utf8) + SSHWire.string(curve.utf8) + SSHWire.string(key.point)
  }

  /// Nil if the text has no such line.
  static func read(_ text: InputText) throws -> P256PublicKey? {
    guard text.find("AAAA") != nil else { return nil }
    // A second key may follow an escaped line end.
    let words = words(in: text.unescaped ?? text)
    // Every blob starts with a 32-bit length, and so with "AAAA".
    let starts = words.indices.dropLast().filter { isType(words[$0]) && words[$0 + 1].hasPrefix("AAAA") }
    guard let start = starts.first else { return nil }
    guard starts.count == 1 else { throw KeyRefusal.several }

    let name = words[start]
    let isCertificate = name.hasSuffix(certificateSuffix)
    let keyType = isCertificate ? String(name.dropLast(certificateSuffix.count)) : name
    guard keyType == type else {
      throw refusals[keyType] ?? KeyRefusal.otherAlgorithm(name.hasPrefix("sk-") ? "a FIDO security key" : nil)
    }
    let blob = blob(in: words[(start + 1)...], isCertificate: isCertificate)[...]
    guard let (named, point) = typeAndPoint(of: blob), named.elementsEqual(name.utf8) else {
      throw KeyRefusal.damaged("OpenSSH")
    }
    return try P256PublicKey(point: Array(point))
  }

  /// Nil unless the blob is a P-256 key, or starts as a certificate for one.
  fileprivate static func typeAndPoint(of blob: ArraySlice<UInt8>) -> (ArraySlice<UInt8>, ArraySlice<UInt8>)? {
    var reader = SSHReader(blob)
    guard let name = reader.string() else { return nil }
    let isCertificate = name.elementsEqual((type + certificateSuffix).utf8)
    // A certificate has a nonce before the key, and its claims after it.
    guard isCertificate ? reader.string() != nil : name.elementsEqual(type.utf8),
      reader.string() == ArraySlice(curve.utf8), let point = reader.string(), isCertificate || reader.rest.isEmpty
    else { return nil }
    return (name, point)
  }

  private static func words(in text: InputText) -> [String] {
    text.lines
      .map { $0.split(whereSeparator: \.isWhiteSpace) }
      .filter { $0.first?.first != UInt8(ascii: "#") }
      .flatMap { $0.map { String(decoding: $0, as: UTF8.self) } }
  }

  private static func isType(_ word: String) -> Bool { ["ssh-", "ecdsa-", "sk-"].contains(where: word.hasPrefix) }

  /// A wrapped line has its base64 in several words, so only the length tells where the comment starts.
  private static func blob(in words: ArraySlice<String>, isCertificate: Bool) -> [UInt8] {
    // A key is 139 digits. In a certificate the point follows a nonce of 32 bytes, well within the first 256 digits.
    let needed = isCertificate ? 256 : 139
    var digits = Data()
    for word in words where digits.count < needed { digits.append(contentsOf: word.utf8) }
    return Array(InputText(isCertificate ? digits.prefix(needed) : digits).decoded(as: .base64) ?? Data())
  }

}

extension P256PublicKey {
  /// What `openSSHRepresentation` holds in base64.
  package var openSSHBlob: [UInt8] { OpenSSHKey.blob(for: self) }

  /// Whether the blob is this key, or a certificate for it. The certificate is not validated.
  package func isNamed(byOpenSSHBlob blob: ArraySlice<UInt8>) -> Bool {
    guard let (_, named) = OpenSSHKey.typeAndPoint(of: blob) else { return false }
    return named.elementsEqual(point)
  }
}
