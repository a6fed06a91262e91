import EnclaveCoding
import EnclaveCrypto
import EnclavePKI
import EnclaveTPMStructures
import FoundationEssentials

/// The first message: a TPM's identity, and the key to enrol. All of it is a claim until the response bears it out.
package struct EnrollmentRequest: Sendable {
  package let endorsementKey: PublicArea
  package let certificate: Certificate
  package let intermediates: [Certificate]
  package let attestationKey: PublicArea
  package let key: PublicArea
  package let claim: AccessClaim
  package let otp: TypedOTP?
  package var passkey: Data?

  package init(
    endorsementKey: PublicArea, certificate: Certificate, intermediates: [Certificate], attestationKey: PublicArea,
    key: PublicArea, claim: AccessClaim, otp: TypedOTP?
  ) {
    self.endorsementKey = endorsementKey
    self.certificate = certificate
    self.intermediates = intermediates
    self.attestationKey = attestationKey
    self.key = key
    self.claim = claim
    self.otp = otp
  }

  package init(parsing input: Data) throws {
    func p256Area(_ bytes: [UInt8]) throws -> PublicArea? {
      let area = try PublicArea(bytes: bytes)
      _ = try area.p256PublicKey()
      return area.nameAlgorithm == .sha256 ? area : nil
    }
    self = try Message.reading(input, kind: "request", from: "enclave enroll request") { message in
      guard let claim = message.members.object("accessControl") else { throw Message.unusable("accessControl") }
      var request = try EnrollmentRequest(
        endorsementKey: message.binary("endorsementKey", PublicArea.init(bytes:)),
        certificate: message.binary("endorsementCertificate") { Certificate(startOf: $0[...]) },
        intermediates: message.binaryIfPresent("endorsementChain", Certificate.sequence) ?? [],
        attestationKey: message.binary("attestationKey", p256Area), key: message.binary("key", p256Area),
        claim: AccessClaim(claim), otp: message.otp())
      request.passkey = try message.passkey()
      return request
    }
  }

  package func encoded() throws -> Data {
    var message = try Message(kind: "request")
    try message.put("endorsementKey", bytes: endorsementKey.bytes)
    try message.put("endorsementCertificate", bytes: certificate.der)
    try message.put("endorsementChain", bytes: intermediates.isEmpty ? nil : intermediates.flatMap(\.der))
    try message.put("attestationKey", bytes: attestationKey.bytes)
    try message.put("key", bytes: key.bytes)
    try message.put("accessControl", json: claim.json())
    try message.put("otp", otp?.text)
    try message.put(passkey: passkey)
    guard message.encoded.count < Message.maximumLength else {
      throw EnclaveError(
        .inputTooLarge, "The certificates make the request longer than the limit of 64 KiB.",
        hint: "Give only the endorsement key's certificate and those between it and its root.")
    }
    return message.encoded
  }
}

/// What a client says guards its key: enough to work out the policy's digest, and nothing that helps to guess a secret.
package struct AccessClaim: Sendable {
  package let rules: KeyRules
  /// Nil for a key that needs nothing.
  package let policy: Policy?
  package let presence: PresenceBinding?
  private let indices: PasscodeIndices?
  private let pcrs: PCRValues?

  package init(_ rules: KeyRules, indices: PasscodeIndices?, presence: PresenceBinding?, pcrs: PCRValues?) throws {
    self.rules = rules
    self.indices = indices
    self.presence = presence
    self.pcrs = pcrs
    policy = try rules.policy(indices: indices, presence: presence, pcrs: pcrs)
  }

  package init(_ object: JSONObject) throws {
    let message = Message(object)
    guard let hasPassword = object.bool("password") else { throw Message.unusable("password") }
    let pcrs = try message.binaryIfPresent("pcrs", PCRValues.init(decoding:))
    let rules = KeyRules(
      user: try message.value("user") { name in KeyRules.User.allCases.first { $0.name == name } },
      availability: try message.value("accessible") { name in KeyRules.Availability.allCases.first { $0.name == name }
      },
      pcrs: Set(pcrs?.indices ?? []), boot: try message.binaryIfPresent("boot", BootRule.init(decoding:)),
      hasPassword: hasPassword)
    try self.init(
      rules, indices: message.binaryIfPresent("indices", PasscodeIndices.init(decoding:)),
      presence: message.binaryIfPresent("presence", PresenceBinding.init(decoding:)), pcrs: pcrs)
  }

  package func json() throws -> String {
    var message = Message()
    try message.put("user", rules.user.name)
    try message.put("accessible", rules.availability.name)
    try message.put("password", json: String(rules.hasPassword))
    try message.put("indices", bytes: indices?.encoded)
    try message.put("presence", bytes: presence?.encoded)
    try message.put("pcrs", bytes: pcrs?.encoded)
    try message.put("boot", bytes: rules.boot?.encoded)
    return String(decoding: message.members.text, as: UTF8.self)
  }
}
