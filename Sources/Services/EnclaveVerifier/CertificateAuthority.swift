import EnclaveCoding
import EnclavePKI
import FoundationEssentials

/// Signs the client certificates of enrolled keys. Its key may be anywhere, such as in the verifier's own TPM.
public struct CertificateAuthority: Sendable {
  /// Signs a SHA-256 digest, as `EnclaveKey.signature(forDigest:)` does.
  public typealias Signer = @Sendable (Data) async throws -> P256Signature

  /// Revoking a key does not recall its certificate.
  private static let longestLifetime: Duration = .seconds(7 * 86_400)

  private let own: Certificate
  private let key: P256PublicKey
  private let chain: String
  private let lifetime: Duration
  private let signer: Signer

  /// Throws unless the first certificate is an authority's, for a P-256 key, and is valid now.
  ///
  /// - Parameters:
  ///   - certificates: Its own, then those of its issuers, in PEM or DER.
  ///   - lifetime: How long what it issues lasts, from a second to 7 days.
  ///   - signer: Signs with its key.
  public init(certificates: Data, lifetime: Duration = .seconds(86_400), signer: @escaping Signer) throws {
    guard (.seconds(1)...Self.longestLifetime).contains(lifetime) else {
      throw EnclaveError(.invalidArgument, "A certificate lasts from a second to 7 days, since none can be recalled.")
    }
    let all = try Certificate.all(in: certificates, describedAs: "the authority's certificates")
    guard let own = all.first, case .p256(let key)? = own.key else {
      throw EnclaveError(.invalidArgument, "The authority's certificate is not for a P-256 key.")
    }
    self.own = own
    self.key = key
    self.lifetime = lifetime
    self.signer = signer
    chain = all.map(\.pem).joined()
    _ = try end(asOf: .now)
  }

  /// A certificate for an authority that has no issuer of its own. It lasts ten years, and can certify no other authority.
  ///
  /// - Parameters:
  ///   - key: The authority's.
  ///   - name: Its common name, of 1 to 64 bytes.
  ///   - signer: Signs with that key.
  /// - Returns: PEM, for servers to trust.
  public static func selfSignedCertificate(for key: P256PublicKey, name: String, signer: Signer) async throws -> String
  {
    guard (1...64).contains(name.utf8.count), name.printable == name else {
      throw EnclaveError(.invalidArgument, "An authority's name has 1 to 64 bytes, and no control characters.")
    }
    let draft = try CertificateDraft(key: key, name: name, issuer: nil, from: .now, to: .now + 3653 * 86_400)
    return try await sign(draft, as: key, signer)
  }

  fileprivate func certificate(for enrollment: Enrollment, at time: Date) async throws -> String {
    let end = try min(time + lifetime / .seconds(1), enrollment.expires, end(asOf: time))
    let draft = try CertificateDraft(
      key: enrollment.publicKey, name: enrollment.account, issuer: own, from: time, to: end)
    return try await Self.sign(draft, as: key, signer) + chain
  }

  private func end(asOf time: Date) throws -> Date {
    guard let (start, end) = own.timeAsAuthority else {
      throw EnclaveError(
        .invalidArgument, "The issuing key's certificate is not an authority's.",
        hint: "It needs CA:TRUE, and keyCertSign if it states its uses.")
    }
    guard start <= time, time < end else {
      throw EnclaveError(
        .invalidArgument,
        "The authority's certificate is good from \(start.ISO8601Format()) to \(end.ISO8601Format()).",
        hint: "Renew it, and check this machine's clock.")
    }
    return end
  }

  private static func sign(_ draft: CertificateDraft, as key: P256PublicKey, _ signer: Signer) async throws -> String {
    let digest = try draft.digest()
    let signature = try await signer(Data(digest))
    guard key.isValidSignature(signature, forDigest: digest) else {
      throw EnclaveError(.invalidArgument, "The signer's key is not the one in the authority's certificate.")
    }
    return try draft.pem(signedWith: signature)
  }
}

extension Verifier {
  /// An X.509 certificate with which an active key can be a TLS client, and nothing else.
  ///
  /// It is named from the registry alone: its common name is the account, and its other name is the key's thumbprint
  /// URI (RFC 9278). It ends no later than the enrollment.
  ///
  /// - Parameters:
  ///   - id: The enrollment's ID.
  ///   - authority: Who signs it.
  /// - Returns: PEM: the certificate, then the authority's.
  public func certificate(for id: String, from authority: CertificateAuthority) async throws -> String {
    guard Enrollment.isID(id),
      let enrollment = try await Transaction.run(on: storage, { try await $0.get(Enrollment.self, id) })
    else { throw Self.unknownKey }
    let time = now()
    try enrollment.requireActive(at: time)
    return try await authority.certificate(for: enrollment, at: time)
  }
}
