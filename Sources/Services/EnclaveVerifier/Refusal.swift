/// Why a verifier said no. Later releases may add more.
public struct Refusal: Hashable, Sendable, CustomStringConvertible {
  /// A stable name, such as `replayed`.
  public let description: String

  fileprivate init(_ name: String) { description = name }

  /// The endorsement certificate does not lead to any of the roots.
  public static let unknownRoot: Refusal = Refusal("unknown-root")
  /// A certificate in the chain has expired, or is not valid yet.
  public static let certificateExpired: Refusal = Refusal("certificate-expired")
  /// The certificate is for another endorsement key, or for something else altogether.
  public static let wrongCertificate: Refusal = Refusal("wrong-certificate")
  /// The endorsement key is not of a kind that the TCG's profile describes.
  public static let unfitEndorsementKey: Refusal = Refusal("unfit-endorsement-key")
  /// The attestation key could sign what its TPM never said.
  public static let attestationKeyNotRestricted: Refusal = Refusal("attestation-key-not-restricted")
  /// The attestation key was imported, or can be duplicated.
  public static let attestationKeyNotConfined: Refusal = Refusal("attestation-key-not-confined")
  /// The key was imported, or can be duplicated.
  public static let keyNotConfined: Refusal = Refusal("key-not-confined")
  /// The key is not for signing.
  public static let keyCannotSign: Refusal = Refusal("key-cannot-sign")
  /// The key's attributes leave a way around the access control that it claims.
  public static let policyBypass: Refusal = Refusal("policy-bypass")
  /// The key's policy is not that of the access control that it claims.
  public static let policyMismatch: Refusal = Refusal("policy-mismatch")
  /// Neither an OTP nor the caller says whose the key is.
  public static let notVouched: Refusal = Refusal("not-vouched")
  /// An OTP alone vouches only for an account's first enrollment.
  public static let alreadyEnrolled: Refusal = Refusal("already-enrolled")
  /// The key belongs to another account.
  public static let keyTaken: Refusal = Refusal("key-taken")
  /// The key has been revoked, which is for good.
  public static let revoked: Refusal = Refusal("revoked")
  /// The TPM's endorsement key has been revoked, which is for good.
  public static let endorsementRevoked: Refusal = Refusal("endorsement-revoked")
  /// The registry admits another kind of endorsement key.
  public static let endorsementKind: Refusal = Refusal("endorsement-kind")
  /// The endorsement key is not the one that the caller expected.
  public static let unexpectedEndorsement: Refusal = Refusal("unexpected-endorsement")
  /// A maker's revocation list names a certificate in the chain.
  public static let certificateRevoked: Refusal = Refusal("certificate-revoked")
  /// The revocation lists of an issuer in the chain are out of date, or are not signed by it.
  public static let unfitRevocationList: Refusal = Refusal("unfit-revocation-list")

  /// This registry made no such challenge, or has long forgotten it.
  public static let unknownChallenge: Refusal = Refusal("unknown-challenge")
  /// The challenge has been answered before.
  public static let challengeUsed: Refusal = Refusal("challenge-used")
  /// The answer came too late.
  public static let challengeExpired: Refusal = Refusal("challenge-expired")
  /// The response did not come from the TPM that the certificate is for.
  public static let wrongTPM: Refusal = Refusal("wrong-tpm")
  /// The certification is not one that the attestation key's TPM made.
  public static let badCertification: Refusal = Refusal("bad-certification")
  /// The certification is of another key.
  public static let wrongKey: Refusal = Refusal("wrong-key")
  /// The response or request was made for another audience.
  public static let wrongAudience: Refusal = Refusal("wrong-audience")
  /// The key itself did not sign the response.
  public static let badProof: Refusal = Refusal("bad-proof")
  /// The key can sign without something that was required.
  public static let requirementNotMet: Refusal = Refusal("requirement-not-met")

  /// The request is not signed with ES256, or a passkey has an algorithm that is not supported.
  public static let wrongAlgorithm: Refusal = Refusal("wrong-algorithm")
  /// The JWS is something other than a request, or a passkey's response is to the other ceremony.
  public static let wrongType: Refusal = Refusal("wrong-type")
  /// The request's key is not enrolled.
  public static let unknownKey: Refusal = Refusal("unknown-key")
  /// The request was changed, or signed by another key.
  public static let badSignature: Refusal = Refusal("bad-signature")
  /// The key's enrollment has run out, and can be renewed.
  public static let enrollmentExpired: Refusal = Refusal("enrollment-expired")
  /// The request was signed too long ago, or at a time whose requests the registry has forgotten.
  public static let stale: Refusal = Refusal("stale")
  /// The request's time has not come yet.
  public static let fromTheFuture: Refusal = Refusal("from-the-future")
  /// The request has been accepted before.
  public static let replayed: Refusal = Refusal("replayed")

  /// An OTP was required, and the request has none.
  public static let otpMissing: Refusal = Refusal("otp-missing")
  /// No token has the OTP's public id.
  public static let otpUnknownToken: Refusal = Refusal("otp-unknown-token")
  /// The OTP's token has been revoked.
  public static let otpTokenRevoked: Refusal = Refusal("otp-token-revoked")
  /// The token of that public id did not make the OTP.
  public static let otpInvalid: Refusal = Refusal("otp-invalid")
  /// The OTP's token belongs to another account.
  public static let otpWrongAccount: Refusal = Refusal("otp-wrong-account")
  /// This OTP, or a later one, has been used.
  public static let otpReplayed: Refusal = Refusal("otp-replayed")

  /// A second factor was required, and the request has neither an OTP nor a passkey's assertion.
  public static let secondFactorMissing: Refusal = Refusal("second-factor-missing")
  /// The passkey is not registered.
  public static let unknownPasskey: Refusal = Refusal("unknown-passkey")
  /// The passkey has been registered before, to this account or another.
  public static let passkeyTaken: Refusal = Refusal("passkey-taken")
  /// The passkey, or its challenge, is another account's.
  public static let passkeyWrongAccount: Refusal = Refusal("passkey-wrong-account")
  /// The passkey answered a challenge for something else.
  public static let wrongChallenge: Refusal = Refusal("wrong-challenge")
  /// The passkey was used on a page of another origin.
  public static let wrongOrigin: Refusal = Refusal("wrong-origin")
  /// The passkey was used in a frame of a site that was not named.
  public static let crossOrigin: Refusal = Refusal("cross-origin")
  /// The passkey is for another relying party.
  public static let wrongRelyingParty: Refusal = Refusal("wrong-relying-party")
  /// Nobody touched the authenticator.
  public static let userNotPresent: Refusal = Refusal("user-not-present")
  /// The authenticator checked no PIN and no finger, and that was required.
  public static let userNotVerified: Refusal = Refusal("user-not-verified")
  /// What the passkey says of its backup is impossible, or is not what it said at first.
  public static let backupState: Refusal = Refusal("backup-state")
  /// The passkey's attestation statement does not hold.
  public static let badAttestation: Refusal = Refusal("bad-attestation")
  /// The passkey's counter has not gone up, so it may have been copied.
  public static let counterWentBack: Refusal = Refusal("counter-went-back")

  func error(_ message: String, cause: EnclaveError.Cause? = nil, hint: String? = nil) -> EnclaveError {
    var error = EnclaveError(.verificationFailed, message, cause: cause, hint: hint)
    error.reason = description
    return error
  }
}

extension EnclaveError {
  /// Why a verifier refused, if that is what happened. The `code` is then `verificationFailed`.
  public var refusal: Refusal? { reason.map(Refusal.init) }
}

// The causes for which a front end may have a hint of its own.
extension EnclaveError.Cause {
  package static let passkeyChallenge: Self = Self("passkey-challenge")
  package static let needsRegistryKey: Self = Self("needs-registry-key")
  package static let noSuchRecord: Self = Self("no-such-record")
  package static let endorsementExpired: Self = Self("endorsement-expired")
  package static let behindPruningMark: Self = Self("behind-pruning-mark")
  package static let pruningMarkDamaged: Self = Self("pruning-mark-damaged")
}
