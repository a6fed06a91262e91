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
    guard let key = try text.unwrapping({ try Self.read(pem: $0, allowingCertificate: false) }) else {
      throw KeyRefusal.damaged("PEM")
    }
    self = key
  }

  /// Reads one public key in any ordinary form.
  ///
  /// The forms are PEM, a JSON Web Key and an OpenSSH line; and DER, X9.63, compressed and raw, each as it is or in
  /// hex, base64 or base64url. An X.509 or OpenSSH certificate gives its key, and is **not** validated.
  /// Wrapping, CRLF, a byte-order mark and UTF-16 make no difference. Nor does what a variable or a secret store adds:
  /// quotes, escapes such as `\n`, or base64 of the whole file. Input over 1 MiB is refused.
  public init(parsing input: some DataProtocol) throws {
    let bytes = try InputText.smallInput(input, named: Self.noun)
    let untouched = Result { try Self.read(binary: bytes) }
    if case .success(let key?) = untouched {
      self = key
      return
    }
    // Text can happen to have the length of a point, so its own refusal comes before that of the untouched bytes.
    let text = InputText(bytes)
    guard let key = try text.unwrapping(Self.read(text:)) ?? (text.isPlain ? nil : untouched.get()) else {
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

/// Why input is not a P-256 public key. None of these quotes the input, which may be a private key.
enum KeyRefusal {
  private static let needsP256: String = "Use a key on NIST P-256, which is also called prime256v1 and secp256r1."
  private static let fetchAgain: String = "Get the key again from its owner."

  static let unrecognized: EnclaveError = refusal(
    "The input is not a public key in any known form.",
    "Give a P-256 key as PEM, DER, X9.63, a JWK, an OpenSSH line or a certificate.")
  static let privateKey: EnclaveError = refusal(
    "The input holds a private key, where a public key is needed.",
    "Keep it secret, and give its public half: `openssl pkey -in FILE -pubout` writes that.")
  static let tpmKeyFile: EnclaveError = EnclaveError(
    .malformedInput, "The input is a TPM key file (TSS2 PRIVATE KEY), where a public key is needed.",
    cause: .keyFileForPublicKey, hint: "Give the key's public half.")
  static let bareScalar: EnclaveError = refusal(
    "The input is 32 bytes long, which fits a private key or an Ed25519 key but no P-256 public key.",
    "A P-256 public key has 65, 64 or 33 bytes.")
  static let several: EnclaveError = refusal(
    "The input holds several keys, and there is no telling which is meant.",
    "Put the one key or certificate in a file of its own.")
  static let offCurve: EnclaveError = refusal(
    "The public key is not a point on the P-256 curve.",
    "It is damaged, or it is for another curve such as secp256k1. \(fetchAgain)")
  static let notCanonical: EnclaveError = refusal(
    "The public key is not canonical: a coordinate is too large for the field of P-256.", fetchAgain)
  static let infinity: EnclaveError = refusal(
    "The public key is the point at infinity, which belongs to no private key.", fetchAgain)
  static let notAPoint: EnclaveError = refusal(
    "The public key is not an encoded P-256 point.", "A point is 04 and 64 bytes, or 02 or 03 and 32 bytes.")

  static func otherCurve(_ name: String?) -> EnclaveError {
    refusal("The public key is on \(name.map { "the curve \($0)" } ?? "an unknown curve"), not on P-256.", needsP256)
  }

  static func otherAlgorithm(_ name: String?) -> EnclaveError {
    refusal("The public key is for \(name ?? "an unknown algorithm"), not for P-256.", needsP256)
  }

  static func otherBlock(_ label: String) -> EnclaveError {
    refusal("The input holds a PEM block \"\(label)\", but no public key.", "Give a \"PUBLIC KEY\" block.")
  }

  static func damaged(_ form: String) -> EnclaveError {
    refusal("The input is not a well-formed \(form) public key.", fetchAgain)
  }

  private static func refusal(_ message: String, _ hint: String) -> EnclaveError {
    EnclaveError(.malformedInput, message, hint: hint)
  }
}

/// A key (RFC 7518, 6.2), or a set of them (RFC 7517, 5).
struct JSONWebKey: Decodable {
  private let kty: String?
  private let crv: String?
  private let x: String?
  private let y: String?
  private let d: String?
  private let keys: [JSONWebKey]?

  /// What every key has once.
  static let marker: String = #""kty""#

  /// Names that a message may repeat. Anything else in the input could be a secret.
  private static let knownNames: [String] = [
    "RSA", "Ed25519", "Ed448", "X25519", "X448", "P-384", "P-521", "secp256k1",
  ]

  /// Nil if the text does not look like JSON.
  static func read(_ text: InputText) throws -> P256PublicKey? {
    let isList = text.firstVisible == UInt8(ascii: "[")
    guard isList || text.firstVisible == UInt8(ascii: "{"), let type = text.find(marker) else { return nil }
    // Counting catches keys on successive lines too, which are not one JSON document.
    guard text.find(marker, from: type.upperBound) == nil else { throw KeyRefusal.several }
    let decoder = JSONDecoder()
    let document =
      isList
      ? try? decoder.decode([JSONWebKey].self, from: text.bytes).first
      : try? decoder.decode(JSONWebKey.self, from: text.bytes)
    guard let document else { throw KeyRefusal.damaged("JWK") }
    return try (document.keys?.first ?? document).publicKey()
  }

  private func publicKey() throws -> P256PublicKey {
    guard d == nil, kty != "oct" else { throw KeyRefusal.privateKey }
    guard kty == "EC" else { throw KeyRefusal.otherAlgorithm(Self.knownNames.first { $0 == kty || $0 == crv }) }
    guard crv == "P-256" else { throw KeyRefusal.otherCurve(Self.knownNames.first { $0 == crv }) }
    return try P256PublicKey(x: Self.coordinate(x), y: Self.coordinate(y))
  }

  private static func coordinate(_ member: String?) throws -> [UInt8] {
    guard let member, let bytes = InputText(Data(member.utf8)).decoded(as: .base64), !bytes.isEmpty else {
      throw KeyRefusal.damaged("JWK")
    }
    return Array(bytes)
  }
}
