import EnclaveCoding
import EnclaveEnrollment
import EnclavePKI
import EnclaveSystem
import EnclaveTPMDriver
import EnclaveTPMStructures
import FoundationEssentials

extension EnclaveKey {
  /// The first message of an enrollment, for `Verifier.challenge`. It identifies this TPM to whoever reads it.
  ///
  /// - Parameters:
  ///   - otp: A Yubico OTP that vouches for the user.
  ///   - endorsement: Which of the maker's certificates to show.
  ///   - context: Where the endorsement password comes from, if the TPM has one.
  /// - Returns: JSON.
  public func enrollmentRequest(
    otp: SecretBytes? = nil, endorsement: Endorsement = .automatic, context: AuthenticationContext? = nil
  ) async throws -> Data {
    try await BlockingPool.run { try blocking.enrollmentRequest(otp: otp, endorsement: endorsement, context: context) }
  }

  /// Answers a verifier's challenge, for `Verifier.accept`. It authenticates as signing does.
  ///
  /// - Parameters:
  ///   - challenge: The verifier's message.
  ///   - audience: The server that you mean to enrol with. Never take it from the server's own answer.
  ///   - context: Where the key's credentials and the endorsement password come from.
  /// - Returns: JSON.
  public func enrollmentResponse(to challenge: Data, audience: String, context: AuthenticationContext? = nil)
    async throws -> Data
  {
    try await BlockingPool.run { try blocking.enrollmentResponse(to: challenge, audience: audience, context: context) }
  }

  /// Signs a request that `Verifier.check` accepts once, within five minutes.
  ///
  /// - Parameters:
  ///   - payload: Any bytes, up to 16 MiB.
  ///   - audience: Whom the request is for.
  ///   - otp: A Yubico OTP to carry inside the signature.
  ///   - context: Where the key's credentials come from.
  /// - Returns: An ES256 JSON Web Signature, in compact form.
  public func signedRequest(
    _ payload: Data, audience: String, otp: SecretBytes? = nil, context: AuthenticationContext? = nil
  ) async throws -> Data {
    try await BlockingPool.run { try blocking.signedRequest(payload, audience: audience, otp: otp, context: context) }
  }

  /// The first message of an enrollment, for which a passkey vouches.
  ///
  /// - Parameters:
  ///   - endorsement: Which of the maker's certificates to show.
  ///   - context: Where the endorsement password comes from, if the TPM has one.
  ///   - passkey: Answers a challenge that is bound to this key, as `SecurityKey.assertion` does. It may block.
  /// - Returns: JSON.
  public func enrollmentRequest(
    endorsement: Endorsement = .automatic, context: AuthenticationContext? = nil,
    passkey: @escaping @Sendable (_ challenge: Data) throws -> Data
  ) async throws -> Data {
    try await BlockingPool.run {
      try blocking.enrollmentRequest(endorsement: endorsement, context: context, passkey: passkey)
    }
  }

  /// Signs a request that has a passkey as its second factor.
  ///
  /// - Parameters:
  ///   - payload: Any bytes, up to 16 MiB.
  ///   - audience: Whom the request is for.
  ///   - context: Where the key's credentials come from.
  ///   - passkey: Answers a challenge that is bound to this request, as `SecurityKey.assertion` does. It may block.
  /// - Returns: An ES256 JSON Web Signature, in compact form.
  public func signedRequest(
    _ payload: Data, audience: String, context: AuthenticationContext? = nil,
    passkey: @escaping @Sendable (_ challenge: Data) throws -> Data
  ) async throws -> Data {
    try await BlockingPool.run {
      try blocking.signedRequest(payload, audience: audience, context: context, passkey: passkey)
    }
  }
}

extension EnclaveKey.Blocking {
  /// The first message of an enrollment, as JSON.
  public func enrollmentRequest(
    otp: SecretBytes? = nil, endorsement: Endorsement = .automatic, context: AuthenticationContext? = nil
  ) throws -> Data {
    try request(otp: otp, endorsement: endorsement, context: context).encoded()
  }

  /// The same, for which a passkey vouches.
  public func enrollmentRequest(
    endorsement: Endorsement = .automatic, context: AuthenticationContext? = nil,
    passkey: (_ challenge: Data) throws -> Data
  ) throws -> Data {
    var request = try request(otp: nil, endorsement: endorsement, context: context)
    request.passkey = try passkey(Data(PasskeyChallenge.vouching(for: key.publicKey, at: .now)))
    return try request.encoded()
  }

  private func request(otp: SecretBytes?, endorsement: Endorsement, context: AuthenticationContext?) throws
    -> EnrollmentRequest
  {
    try key.require(.sign)
    let otp = try otp.map(TypedOTP.init(parsing:))
    let given = try endorsement.file.map {
      try Certificate.all(in: $0, describedAs: "the endorsement certificate's file")
    }
    let (guards, credentials) = (key.file.guards, Credentials(context))
    let claim = try AccessClaim(
      guards.rules, indices: guards.passcode?.indices, presence: guards.presence, pcrs: guards.pcrs)
    return try key.enclave.withTPM(credentials) { tpm in
      // A key that does not load should fail now, before an OTP is spent on it.
      let (loaded, parent) = try key.load(into: tpm, credentials)
      try tpm.flush(loaded)
      let prover = Prover(tpm, saltingTo: parent)
      let identity = try Endorser(prover, credentials).identity(of: endorsement.kind, given: given ?? [])
      let attestationKey = try AttestationKeyFile.usable(for: key).readOrStore {
        try prover.proving(.empty, isLastUse: true) {
          try tpm.create(.attestationKeyTemplate(), authValue: .empty, under: parent, in: $0)
        }
      }
      return EnrollmentRequest(
        endorsementKey: identity.key, certificate: identity.certificate, intermediates: identity.intermediates,
        attestationKey: attestationKey.publicArea, key: key.blob.publicArea, claim: claim, otp: otp)
    }
  }

  /// Answers a verifier's challenge, as JSON.
  public func enrollmentResponse(to challenge: Data, audience: String, context: AuthenticationContext? = nil) throws
    -> Data
  {
    let (audience, challenge) = (try Audience(audience), try EnrollmentChallenge(parsing: challenge))
    guard challenge.keyThumbprint == key.publicKey.thumbprint else {
      throw EnclaveError(
        .invalidArgument, "The challenge was not made for \(key.label).", hint: "Use the key that made the request.")
    }
    guard let attestationKey = try AttestationKeyFile.find(named: challenge.attestationKeyName, for: key) else {
      throw EnclaveError(
        .notFound, "This home does not have the attestation key that the challenge was made for.",
        cause: .noAttestationKey, hint: "Respond from the home that made the request, or make a new request.")
    }
    // First, so that nobody is asked to approve a response that cannot be made.
    let secret = try open(challenge, with: attestationKey, Credentials(context))
    let nonce = try challenge.nonce(for: audience)
    let proof = try JSONWebSignature.Draft(type: EnrollmentResponse.proofType, key: key.publicKey, payload: nonce)
    try key.require(.sign)
    return try KeyUse(key, context).run(startingWith: .sign(digest: proof.digest)) { loaded in
      let signature = try loaded.signature(forDigest: proof.digest, isLastUse: true)
      return try EnrollmentResponse(
        challenge: challenge.id, secret: secret, certification: loaded.certification(by: attestationKey, nonce: nonce),
        proof: proof.text(with: signature)
      ).encoded()
    }
  }

  /// Signs a request of up to 16 MiB, as an ES256 JSON Web Signature in compact form.
  public func signedRequest(
    _ payload: Data, audience: String, otp: SecretBytes? = nil, context: AuthenticationContext? = nil
  ) throws -> Data {
    let header = try RequestHeader(audience: Audience(audience), otp: otp.map(TypedOTP.init(parsing:)))
    return try signedRequest(payload, header, context: context)
  }

  /// The same, with a passkey as its second factor.
  public func signedRequest(
    _ payload: Data, audience: String, context: AuthenticationContext? = nil,
    passkey: (_ challenge: Data) throws -> Data
  ) throws -> Data {
    try key.require(.sign)
    var header = try RequestHeader(audience: Audience(audience), otp: nil)
    header.passkey = try passkey(Data(PasskeyChallenge.approving(payload, header, key: key.publicKey)))
    return try signedRequest(payload, header, context: context)
  }

  private func signedRequest(_ payload: Data, _ header: RequestHeader, context: AuthenticationContext?) throws -> Data {
    let draft = try header.draft(payload, key: key.publicKey)
    return Data(draft.text(with: try signature(forDigest: draft.digest, context: context)).utf8)
  }

  private func open(_ challenge: EnrollmentChallenge, with attestationKey: KeyBlob, _ credentials: Credentials) throws
    -> SecretBytes
  {
    let hint = "Make a new request on this machine."
    let secret = try key.enclave.withTPM(credentials) { tpm in
      // Only the load: `find` would take a wrong endorsement password for the parent's, and try again.
      let (loaded, parent) = try key.file.parent.find(for: key.label, in: tpm, credentials) {
        (try tpm.load(attestationKey, under: $0), $0)
      }
      do {
        return try Endorser(Prover(tpm, saltingTo: parent), credentials)
          .activate(challenge.credential, for: loaded, under: challenge.endorsementKey)
      } catch let error as EnclaveError where error.blamesCredential {
        // This throws if the TPM really has failed.
        _ = try tpm.state()
        throw EnclaveError(
          .malformedInput, "The TPM cannot open the challenge, which was changed on its way.", cause: .enrollmentBroken,
          hint: hint,
          tpmCode: error.tpmCode)
      }
    }
    guard let secret else {
      throw EnclaveError(
        .wrongTPM, "The challenge was made for another TPM's endorsement key.", cause: .enrollmentBroken, hint: hint)
    }
    return secret
  }
}

extension EnclaveError {
  /// libtpms answers FAILURE, and stays well, when a seed's RSA padding is wrong.
  fileprivate var blamesCredential: Bool { blamesParameter || response == .failureMode }
}
