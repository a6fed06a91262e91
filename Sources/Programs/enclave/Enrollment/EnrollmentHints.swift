import EnclaveVerifier
import TPMEnclave

extension Hint {
  var forEnrollment: String? {
    switch cause {
    case .noEndorsementCertificate: adding("Then pass --endorsement-certificate.")
    case .enrollmentBroken: "Start again with `enclave enroll request` on this machine."
    case .noAttestationKey: "Respond from the home that made the request, or start again with `enclave enroll request`."
    case .endorsementExpired:
      "Check this machine's clock. Chips outlive their certificates: to accept that, add --allow-expired-certificates."
    case .behindPruningMark: "Check the clock. If it is right, wait until then, or see `enclave help verifier rewind`."
    case .pruningMarkDamaged: "Check this machine's clock, then see `enclave help verifier rewind`."
    case .passkeyChallenge:
      "Begin again with `enclave verifier passkey begin`, or give your own challenge as --challenge."
    case .needsRegistryKey: "Pass it with --registry-key."
    case .noSuchRecord: "See `enclave verifier list`."
    default: nil
    }
  }
}

extension Refusal {
  var commandHint: String? {
    switch self {
    case .keyNotConfined, .keyCannotSign, .policyBypass, .policyMismatch: "Enrol a key from `enclave key create`."
    case .unknownChallenge, .challengeUsed, .challengeExpired: "Start again with `enclave enroll request`."
    case .endorsementKind: "Make the request again, with that kind as --endorsement-key."
    case .notVouched: "Put an OTP or a passkey's assertion in the request, or vouch for the user with --account."
    case .alreadyEnrolled: "Authenticate the user, for example by a signed request, and vouch for them with --account."
    case .requirementNotMet: "Enrol a key that was made with that in --require, and without --any."
    case .otpUnknownToken: "Add it with `enclave verifier add-token`. Only Yubico can check a key's factory settings."
    case .otpMissing: "Sign it again with --otp-file or --ask-otp."
    case .secondFactorMissing: "Sign it again with --passkey, or where that will do with an OTP."
    case .crossOrigin: "If you expect that, name that site with --top-origin."
    case .wrongAlgorithm, .wrongType: "Make it with `enclave request sign`."
    default: nil
    }
  }
}
