// EnclavePKI: the standard documents that hold a key or its signature: X.509, certificate requests, JWS and the TSS2
// key file.

internal import CEnclaveCrypto
internal import CEnclavePKI
import EnclaveCoding
import EnclaveCrypto
import FoundationEssentials

/// An X.509 certificate that has been parsed, and not yet trusted.
package struct Certificate: Sendable {
  package enum KeyKind: String, Sendable {
    case rsa2048 = "RSA 2048"
    case rsa3072 = "RSA 3072"
    case p256 = "P-256"
    case p384 = "P-384"

    /// For messages.
    package static let allInWords: String = "RSA 2048, RSA 3072, P-256 or P-384"
  }

  package enum Key: Hashable, Sendable {
    /// Of 2048 or 3072 bits.
    case rsa(RSAPublicKey)
    case p256(P256PublicKey)
    case p384(P384PublicKey)

    package var kind: KeyKind {
      switch self {
      case .rsa(let key): key.modulus.count == 256 ? .rsa2048 : .rsa3072
      case .p256: .p256
      case .p384: .p384
      }
    }

    /// The modulus, or the point in X9.63.
    package var material: [UInt8] {
      switch self {
      case .rsa(let key): key.modulus
      case .p256(let key): key.point
      case .p384(let key): key.point
      }
    }
  }

  /// As it was issued, with any faults of encoding.
  package let der: [UInt8]
  /// Nil for any other kind of key.
  package let key: Key?
  /// Safe to show.
  package let issuer: String
  /// False for an authority's, and for one that states other uses.
  package let mayBeForEndorsementKey: Bool

  /// The certificate that `bytes` starts with. TPMs pad theirs, so whatever follows is left alone.
  package init?(startOf bytes: ArraySlice<UInt8>) {
    var material = [UInt8](repeating: 0, count: Int(ENCLAVE_CERTIFIED_CAPACITY))
    var name = [CChar](repeating: 0, count: Int(ENCLAVE_NAME_CAPACITY))
    let reading = bytes.withUnsafeBytes { enclave_certificate_read(EnclaveBytes($0), &material, &name) }
    guard reading.length > 0 else { return nil }
    der = Array(bytes.prefix(reading.length))
    issuer = String(decoding: name.prefix { $0 != 0 }.map(UInt8.init(bitPattern:)), as: UTF8.self).printable
    mayBeForEndorsementKey = !reading.has_other_purpose
    material = Array(material.prefix(reading.key_length))
    switch reading.kind {
    case .RSA: key = .rsa(RSAPublicKey(modulus: material, exponent: reading.exponent))
    case .P256: key = (try? P256PublicKey(x963Representation: material)).map(Key.p256)
    case .P384: key = P384PublicKey(point: material).map(Key.p384)
    case .other: key = nil
    }
  }

  /// What names this certificate and its issuer, each in DER.
  package var identifiers: (subject: [UInt8], issuer: [UInt8], serialNumber: [UInt8]) {
    func encoded(_ part: EnclavePart) -> [UInt8] {
      var output = [UInt8](repeating: 0, count: der.count)
      let length = der.withUnsafeBytes { enclave_certificate_part(EnclaveBytes($0), part, &output) }
      return Array(output.prefix(length))
    }
    return (encoded(.subject), encoded(.issuer), encoded(.serialNumber))
  }

  package var pem: String { PEMBlock(label: "CERTIFICATE", bytes: der).text }

  /// The certificates that follow each other from the start of `bytes`, with or without padding between them.
  package static func sequence(in bytes: [UInt8]) -> [Certificate] {
    var (found, rest): ([Certificate], ArraySlice<UInt8>) = ([], bytes[...])
    while let next = Certificate(startOf: rest) {
      found.append(next)
      rest = rest.dropFirst(next.der.count).drop { $0 == 0x00 || $0 == 0xFF }
    }
    return found
  }

  /// Those of a file that a user saved, none of whose PEM may be damaged. There is at least one.
  package static func all(in input: Data, describedAs subject: String) throws -> [Certificate] {
    let file = try CertificateFile(input, describedAs: subject)
    if let damaged = file.flaws.first(where: \.isPEM) { throw damaged.error(in: subject) }
    return file.certificates
  }
}

/// Certificates that are trusted as they stand. The system's own are never consulted.
package final class TrustAnchors: @unchecked Sendable {
  package enum Verdict {
    case trusted
    /// Nothing else is wrong with the chain. `isLeaf` is false where an issuer's certificate is meant.
    case expired(Date, isLeaf: Bool)
    case notValidUntil(Date, isLeaf: Bool)
    case revoked(isLeaf: Bool)
    /// When the latest of an issuer's revocation lists was to be replaced.
    case staleList(Date)
    case unsignedList
    case untrusted(String)
  }

  // Written only while it is being made, and libcrypto locks it for lookups.
  private let store: OpaquePointer

  package init(_ certificates: [Certificate]) throws {
    guard let store = enclave_roots_new() else { throw EnclaveError.libcrypto("keep certificates") }
    self.store = store
    for certificate in certificates {
      try require(certificate.der.withUnsafeBytes { enclave_roots_add(store, EnclaveBytes($0)) }, to: "keep a root")
    }
  }

  deinit { enclave_roots_free(store) }

  package func verify(
    _ leaf: Certificate, through intermediates: [Certificate], at time: Date, lists: [RevocationList] = []
  ) -> Verdict {
    defer { withExtendedLifetime(lists) {} }
    let verdict = lists.map { Optional($0.handle) }.withUnsafeBufferPointer { handles in
      (leaf.der + intermediates.flatMap(\.der)).withUnsafeBytes {
        enclave_roots_verify(
          store, EnclaveBytes($0), time.seconds, EnclaveLists(start: handles.baseAddress, count: handles.count))
      }
    }
    switch verdict.outcome {
    case .revoked: return .revoked(isLeaf: verdict.depth == 0)
    case .staleList: return .staleList(Date(seconds: verdict.time))
    case .unsignedList: return .unsignedList
    case .trusted: return .trusted
    case .expired: return .expired(Date(seconds: verdict.time), isLeaf: verdict.depth == 0)
    case .notYetValid: return .notValidUntil(Date(seconds: verdict.time), isLeaf: verdict.depth == 0)
    case .untrusted: return .untrusted(verdict.problem.map { String(cString: $0) } ?? "unknown")
    }
  }
}
