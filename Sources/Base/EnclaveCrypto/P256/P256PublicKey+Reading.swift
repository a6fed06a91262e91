internal import CEnclaveCrypto
import FoundationEssentials

extension P256PublicKey {
  private static let noun: String = "public key"

  /// Reads a DER SubjectPublicKeyInfo.
  public init(derRepresentation: some DataProtocol) throws {
    let der = try InputText.smallInput(derRepresentation, named: Self.noun)
    guard let key = try Self.read(der: der, allowingCertificate: false) else { throw KeyRefusal.damaged("DER") }
    self = key
  }

  /// Reads a `PUBLIC KEY` block, whatever its line ends and wrapping.
  public init(pemRepresentation: String) throws {
    let text = InputText(try InputText.smallInput(Data(pemRepresentation.utf8), named: Self.noun))
    guard let key = try Self.read(pem: text, allowingCertificate: false) else { throw KeyRefusal.damaged("PEM") }
    self = key
  }

  /// Reads one public key in any ordinary form.
  ///
  /// The forms are PEM, a JSON Web Key and an OpenSSH line; and DER, X9.63, compressed and raw, each as it is or in
  /// hex, base64 or base64url. An X.509 or OpenSSH certificate gives its key, and is **not** validated.
  /// Wrapping, CRLF, a byte-order mark and UTF-16 make no difference. Input over 1 MiB is refused.
  public init(parsing input: some DataProtocol) throws {
    let bytes = try InputText.smallInput(input, named: Self.noun)
    let untouched = Result { try Self.read(binary: bytes) }
    if case .success(let key?) = untouched {
      self = key
      return
    }
    // Text can happen to have the length of a point, so its own refusal comes before that of the untouched bytes.
    let text = InputText(bytes)
    guard let key = try Self.read(text: text) ?? (text.isPlain ? nil : untouched.get()) else {
      throw KeyRefusal.unrecognized
    }
    self = key
  }

  // Each of these returns nil for input that is not in its form, and throws for input that is, but will not do.

  private static func read(text: InputText) throws -> P256PublicKey? {
    if let key = try JSONWebKey.read(text) { return key }
    let keys = try [read(pem: text, allowingCertificate: true), OpenSSHKey.read(text)].compactMap { $0 }
    if let key = keys.first {
      guard keys.count == 1, text.find(JSONWebKey.marker) == nil else { throw KeyRefusal.several }
      return key
    }
    let firstLines = text.lines.prefix(2).compactMap { line in try? InputText(Data(line)).decoded.flatMap(read(binary:))
    }
    guard firstLines.count < 2 else { throw KeyRefusal.several }
    return try text.decoded.flatMap(read(binary:))
  }

  private static func read(binary bytes: Data) throws -> P256PublicKey? {
    switch (bytes.first, bytes.count) {
    case (_, pointLength - 1): try P256PublicKey(rawRepresentation: bytes)
    case (0x00, 1), (0x04, pointLength), (0x02, compressedLength), (0x03, compressedLength):
      try P256PublicKey(point: Array(bytes))
    case (_, 32): throw KeyRefusal.bareScalar
    case (0x04, pointLength + 32):
      // Apple exports a private key as its point and then its scalar, which is as long as a P-384 point.
      let isPrivate = (try? P256PublicKey(x963Representation: bytes.prefix(pointLength))) != nil
      throw isPrivate ? KeyRefusal.privateKey : KeyRefusal.otherCurve("P-384")
    case (0x02, 49), (0x03, 49): throw KeyRefusal.otherCurve("P-384")
    case (0x04, 133), (0x02, 67), (0x03, 67): throw KeyRefusal.otherCurve("P-521")
    case (0x30, _): try read(der: bytes, allowingCertificate: true)
    default: nil
    }
  }

  private static func read(der: Data, allowingCertificate: Bool) throws -> P256PublicKey? {
    var point = [UInt8](repeating: 0, count: der.count)
    let reading = der.withUnsafeBytes { enclave_read_key_der(EnclaveBytes($0), allowingCertificate, &point) }
    let name = reading.name.map { String(cString: $0) }
    switch reading.kind {
    case .P256: return try P256PublicKey(point: Array(point.prefix(reading.point_count)))
    case .otherCurve: throw KeyRefusal.otherCurve(name)
    case .otherAlgorithm: throw KeyRefusal.otherAlgorithm(name)
    case .private: throw KeyRefusal.privateKey
    case .TPM: throw KeyRefusal.tpmKeyFile
    case .several: throw KeyRefusal.several
    case .unknown: return nil
    }
  }

  private static func read(pem text: InputText, allowingCertificate: Bool) throws -> P256PublicKey? {
    if text.find("-----BEGIN \(PEMBlock.tpmKeyLabel)") != nil { throw KeyRefusal.tpmKeyFile }
    if ["PRIVATE KEY-----", "AGE-SECRET-KEY-", "PuTTY-User-Key-File"].contains(where: { text.find($0) != nil }) {
      throw KeyRefusal.privateKey
    }
    let blocks = try PEMBlock.Armored.all(in: text)
    guard let first = blocks.first else { return nil }
    let keys = blocks.filter { $0.label.hasSuffix(pemLabel) || (allowingCertificate && $0.label == "CERTIFICATE") }
    guard let block = keys.first else { throw KeyRefusal.otherBlock(first.label) }
    guard keys.count == 1 else { throw KeyRefusal.several }
    guard let key = try read(der: Data(block.decoded().bytes), allowingCertificate: allowingCertificate) else {
      throw KeyRefusal.damaged("PEM")
    }
    return key
  }
}
