internal import CEnclaveCrypto
internal import CEnclavePKI
import EnclaveCoding
import EnclaveCrypto
import FoundationEssentials

/// A certificate that is yet to be signed: a TLS client's, or with no issuer an authority's own.
package struct CertificateDraft: Sendable {
  /// It starts this much early, for a server whose clock is behind.
  private static let secondsOfSkew: Int64 = 300

  private let key: P256PublicKey
  private let name: String
  private let issuer: Certificate?
  private let validity: (start: Int64, end: Int64)
  private let serial: [UInt8]

  package init(key: P256PublicKey, name: String, issuer: Certificate?, from start: Date, to end: Date) throws {
    self.key = key
    self.name = name
    self.issuer = issuer
    validity = (start.seconds - Self.secondsOfSkew, end.seconds)
    serial = try randomBytes(count: 16)
  }

  /// The SHA-256 of what has to be signed.
  package func digest() throws -> [UInt8] { try HashAlgorithm.sha256.hash(encoded(signature: [])) }

  package func pem(signedWith signature: P256Signature) throws -> String {
    PEMBlock(label: "CERTIFICATE", bytes: try encoded(signature: Array(signature.derRepresentation))).text
  }

  private func encoded(signature: [UInt8]) throws -> [UInt8] {
    let parts = [Array(key.derRepresentation), Array(name.utf8), issuer?.der ?? [], signature]
    let joined = Array(parts.joined())
    var der = [UInt8](repeating: 0, count: joined.count + 1024)
    // The name that RFC 9278 gives a key.
    let length = "urn:ietf:params:oauth:jwk-thumbprint:sha-256:\(key.thumbprint)".withCString { uri in
      joined.withUnsafeBytes { joined in
        func part(_ index: Int) -> EnclaveBytes {
          let start = parts.prefix(index).joined().count
          return EnclaveBytes(UnsafeRawBufferPointer(rebasing: joined[start..<start + parts[index].count]))
        }
        var draft = EnclaveDraft()
        (draft.key, draft.name, draft.issuer, draft.uri) = (part(0), part(1), part(2), uri)
        (draft.start, draft.end) = validity
        withUnsafeMutableBytes(of: &draft.serial) { $0.copyBytes(from: serial) }
        return enclave_draft_encode(draft, part(3), &der, der.count)
      }
    }
    try require(length > 0, to: "build a certificate")
    return Array(der.prefix(length))
  }
}

extension Certificate {
  /// When it may issue others. Nil unless it is an authority's.
  package var timeAsAuthority: (start: Date, end: Date)? {
    let reading = der.withUnsafeBytes { enclave_authority_read(EnclaveBytes($0)) }
    return reading.may_issue ? (Date(seconds: reading.start), Date(seconds: reading.end)) : nil
  }
}
