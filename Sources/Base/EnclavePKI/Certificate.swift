// EnclavePKI: the standard documents that hold a key or its signature: X.509, certificate requests, JWS and the TSS2
// key file.

internal import CEnclaveCrypto
internal import CEnclavePKI
import EnclaveCoding
import EnclaveCrypto
import FoundationEssentials

/// An X.509 certificate that has been parsed, and not yet trusted.
package struct Certificate: Sendable {
  package enum Key: Hashable, Sendable {
    case rsa2048(RSAPublicKey)
    case p256(P256PublicKey)

    /// The modulus, or the point in X9.63.
    package var material: [UInt8] {
      switch self {
      case .rsa2048(let key): key.modulus
      case .p256(let key): key.point
      }
    }
  }

  package let der: [UInt8]
  /// Nil for any other kind of key.
  package let key: Key?
  /// Safe to show.
  package let issuer: String
  /// False for an authority's, and for one that states other uses.
  package let mayBeForEndorsementKey: Bool

  /// The certificate that `bytes` starts with. TPMs pad theirs, so whatever follows is left alone.
  package init?(startOf bytes: ArraySlice<UInt8>) {
    var (material, name) = ([UInt8](repeating: 0, count: 256), [CChar](repeating: 0, count: 256))
    let reading = bytes.withUnsafeBytes { enclave_certificate_read(EnclaveBytes($0), &material, &name) }
    guard reading.length > 0 else { return nil }
    der = Array(bytes.prefix(reading.length))
    issuer = String(decoding: name.prefix { $0 != 0 }.map(UInt8.init(bitPattern:)), as: UTF8.self).printable
    mayBeForEndorsementKey = !reading.has_other_purpose
    switch reading.kind {
    case .RSA2048: key = .rsa2048(RSAPublicKey(modulus: material, exponent: reading.exponent))
    case .P256: key = (try? P256PublicKey(x963Representation: material.prefix(65))).map(Key.p256)
    case .other: key = nil
    }
  }

  /// The certificates that follow each other from the start of `bytes`, with or without padding between them.
  package static func sequence(in bytes: [UInt8]) -> [Certificate] {
    var (found, rest): ([Certificate], ArraySlice<UInt8>) = ([], bytes[...])
    while let next = Certificate(startOf: rest) {
      found.append(next)
      rest = rest.dropFirst(next.der.count).drop { $0 == 0x00 || $0 == 0xFF }
    }
    return found
  }

  /// Those of a file that a user saved: PEM, or DER as it is, in hex or in base64. There is at least one.
  package static func all(in input: Data, describedAs subject: String) throws -> [Certificate] {
    let hint = "Give X.509 certificates, in PEM or DER."
    let blocks = try PEMBlock.all(in: input).filter { $0.label.hasSuffix("CERTIFICATE") }
    var found = try blocks.enumerated().map { place, block in
      guard let certificate = Certificate(startOf: block.bytes[...]) else {
        throw EnclaveError(.malformedInput, "Certificate \(place + 1) in \(subject) is damaged.", hint: hint)
      }
      return certificate
    }
    if blocks.isEmpty { found = input.ordinaryReadings.lazy.map(sequence).first { !$0.isEmpty } ?? [] }
    guard !found.isEmpty else {
      throw EnclaveError(.malformedInput, "There is no certificate in \(subject).", hint: hint)
    }
    return found
  }
}

/// Certificates that are trusted as they stand. The system's own are never consulted.
package final class TrustAnchors: @unchecked Sendable {
  package enum Verdict {
    case trusted
    case outOfDate(String)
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

  package func verify(_ leaf: Certificate, through intermediates: [Certificate], at time: Date) -> Verdict {
    var problem: UnsafePointer<CChar>?
    let outcome = (leaf.der + intermediates.flatMap(\.der)).withUnsafeBytes {
      enclave_roots_verify(store, EnclaveBytes($0), time.seconds, &problem)
    }
    let words = problem.map { String(cString: $0) } ?? "unknown"
    switch outcome {
    case .trusted: return .trusted
    case .outOfDate: return .outOfDate(words)
    case .untrusted: return .untrusted(words)
    }
  }
}
