internal import CEnclaveCrypto
import FoundationEssentials

/// An ECDSA signature on P-256.
public struct P256Signature: Hashable, Sendable {
  private static let rawLength: Int = 64
  private static let longestDER: Int = 72

  /// r, then s.
  let raw: [UInt8]

  /// The DER form of X9.62, which OpenSSL and Apple's `SecKey` use.
  public let derRepresentation: Data

  /// The 64 bytes r, s, which JWS and WebCrypto use.
  public var rawRepresentation: Data { Data(raw) }

  /// Reads the 64 bytes r, s.
  public init(rawRepresentation: some DataProtocol) throws {
    guard rawRepresentation.count == Self.rawLength else {
      throw Self.refusal("A raw P-256 signature has \(Self.rawLength) bytes, not \(rawRepresentation.count).")
    }
    raw = Array(rawRepresentation)
    var der = [UInt8](repeating: 0, count: Self.longestDER)
    let count = enclave_signature_to_der(raw, &der)
    try require(count > 0, to: "encode a signature")
    derRepresentation = Data(der.prefix(count))
  }

  /// Reads strict DER, with nothing after it.
  public init(derRepresentation: some DataProtocol) throws {
    guard let signature = try Self.read(der: derRepresentation) else {
      throw Self.refusal("The signature is not a well-formed DER ECDSA signature.")
    }
    self = signature
  }

  /// Reads DER or 64 raw bytes, as they are or in hex, base64 or base64url.
  ///
  /// Wrapping, CRLF, a byte-order mark and UTF-16 make no difference. Input over 1 MiB is refused.
  public init(parsing input: some DataProtocol) throws {
    guard let signature = try Self.readings(of: input).first else { throw Self.unrecognized }
    self = signature
  }

  /// Takes numbers with or without their leading zeros.
  package init(r: [UInt8], s: [UInt8]) throws {
    guard let r = r.asP256Integer, let s = s.asP256Integer else { throw Self.tooWide }
    try self.init(rawRepresentation: r + s)
  }

  /// Of the two values of s that verify, the lower. Some verifiers take no other.
  package var lowS: P256Signature {
    var lowered = raw
    // Only a lack of memory fails here, and the signature as it stands is still valid.
    guard enclave_p256_lower_s(&lowered), lowered != raw else { return self }
    return (try? P256Signature(rawRepresentation: lowered)) ?? self
  }

  /// What the input can mean: one signature, or two when 64 bytes are also well-formed DER.
  package static func readings(of input: some DataProtocol) throws -> [P256Signature] {
    let bytes = try InputText.smallInput(input, named: "signature")
    var readings = try readings(ofBinary: bytes)
    if readings.isEmpty, let decoded = InputText(bytes).decoded { readings = try Self.readings(ofBinary: decoded) }
    guard !readings.isEmpty else { throw unrecognized }
    return readings
  }

  private static func readings(ofBinary bytes: Data) throws -> [P256Signature] {
    guard bytes.count == rawLength else { return try read(der: bytes).map { [$0] } ?? [] }
    return [try? read(der: bytes), try P256Signature(rawRepresentation: bytes)].compactMap { $0 }
  }

  private static func read(der: some DataProtocol) throws -> P256Signature? {
    guard der.first == 0x30 else { return nil }
    var raw = [UInt8](repeating: 0, count: rawLength)
    switch der.withContiguousBytes({ enclave_signature_from_der(EnclaveBytes($0), &raw) }) {
    case .valid: return try P256Signature(rawRepresentation: raw)
    case .tooWide: throw tooWide
    case .notDER: return nil
    }
  }

  private static let unrecognized: EnclaveError = refusal("The input is not a P-256 signature in any known form.")
  private static let tooWide: EnclaveError = refusal("The signature is from a larger curve than P-256.")

  private static func refusal(_ message: String) -> EnclaveError {
    EnclaveError(
      .malformedInput, message, hint: "Give one whole P-256 ECDSA signature, which is either DER or 64 raw bytes.")
  }
}
