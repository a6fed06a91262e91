import EnclaveCoding
import EnclavePKI
import EnclaveSystem
import FoundationEssentials

extension EnclaveKey {
  /// An ES256 JSON Web Token.
  ///
  /// - Parameters:
  ///   - claims: A JSON object of up to 1 MiB, whose values are kept exactly. `iat` and `exp` are added unless given.
  ///   - expiresIn: How long from now the added `exp` lies.
  ///   - header: Further header fields. `typ` is `JWT`, and `kid` the key's RFC 7638 thumbprint, unless given here.
  ///   - context: Where the key's credentials come from.
  /// - Returns: The token, in compact form.
  public func jwt(
    claims: Data, expiresIn: Duration = .seconds(300), header: [String: String] = [:],
    context: AuthenticationContext? = nil
  ) async throws -> String {
    try await BlockingPool.run {
      try blocking.jwt(claims: claims, expiresIn: expiresIn, header: header, context: context)
    }
  }

  /// A PKCS#10 request for a certificate for this key, in PEM.
  ///
  /// - Parameters:
  ///   - subject: As for `openssl req -subj`: `/O=Example/CN=name`, with a backslash before a slash or plus in a value.
  ///   - alternativeNames: Each starts with `DNS:`, `IP:`, `email:` or `URI:`.
  ///   - context: Where the key's credentials come from.
  /// - Returns: A `CERTIFICATE REQUEST` block.
  public func certificateRequest(
    subject: String, alternativeNames: [String] = [], context: AuthenticationContext? = nil
  )
    async throws -> String
  {
    try await BlockingPool.run {
      try blocking.certificateRequest(subject: subject, alternativeNames: alternativeNames, context: context)
    }
  }
}

extension EnclaveKey.Blocking {
  /// An ES256 JSON Web Token of `claims`, a JSON object, with `iat` and `exp` added unless given.
  public func jwt(
    claims: Data, expiresIn: Duration = .seconds(300), header: [String: String] = [:],
    context: AuthenticationContext? = nil
  ) throws -> String {
    var fields = JSONObject()
    for (name, value) in header.sorted(by: { $0.key < $1.key }) { fields.fillIn(name, .string(value)) }
    return try jwt(claims: JSONObject(parsing: claims), expiresIn: expiresIn, header: fields, context: context)
  }

  /// A PKCS#10 request for a certificate for this key, in PEM.
  public func certificateRequest(
    subject: String, alternativeNames: [String] = [], context: AuthenticationContext? = nil
  )
    throws -> String
  {
    try CertificateRequest(subject: subject, alternativeNames: alternativeNames).pem(for: key.publicKey) {
      try signature(forDigest: $0, context: context)
    }
  }

  package func jwt(claims: JSONObject, expiresIn: Duration, header: JSONObject, context: AuthenticationContext?) throws
    -> String
  {
    try expiresIn.requireLifetime(of: "A token")
    // Either would make the header say something other than what was done.
    guard !header.has("alg"), !header.has("b64") else {
      throw EnclaveError(
        .invalidArgument, "The header fields alg and b64 cannot be set.", hint: "A token is always ES256.")
    }
    // A template with a missing field gives null, and some servers take such a token for one that never expires.
    if let name = ["iat", "exp", "nbf"].first(where: claims.hasNonNumber) {
      throw EnclaveError(
        .malformedInput, "The claim \(name) is not a number.", hint: "Give seconds since 1970, or leave it out.")
    }
    var claims = claims
    let now = Date.now.seconds
    claims.fillIn("iat", .integer(Int(now)))
    claims.fillIn("exp", .integer(Int(now + expiresIn.components.seconds)))
    let draft = try JSONWebSignature.Draft(type: "JWT", key: key.publicKey, header: header, payload: claims.text)
    return draft.text(with: try signature(forDigest: draft.digest, context: context))
  }
}
