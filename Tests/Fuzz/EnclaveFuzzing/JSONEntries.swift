import EnclaveCoding
import EnclaveEnrollment
import EnclavePKI
import EnclaveTPMStructures
import FoundationEssentials

@testable import EnclaveVerifier
@testable import TPMEnclave

/// JSON, the messages that are written in it, and what a registry keeps of them.
struct JSONEntries {
  private let key: SoftwareP256Key
  private let roots: EndorsementRoots
  private let requests: [EnrollmentRequest]
  private let pending: PendingChallenge

  init() throws {
    let (samples, authority) = try (Samples(), SampleAuthority())
    let (point, root) = (samples.key.publicKey, try authority.root())
    let leaf = Certificate.sequence(in: try authority.signing(SampleAuthority.endorsements(of: point)[0]))[0]
    (key, roots) = (samples.key, try EndorsementRoots(pem: Data(root)))
    requests = try samples.keyFiles().map { file in
      let guards = file.guards
      return try EnrollmentRequest(
        endorsementKey: EndorsementProfile.p256.template().holding(point), certificate: leaf,
        intermediates: guards.pcrs == nil ? [] : Certificate.sequence(in: root),
        attestationKey: PublicArea.attestationKeyTemplate().holding(point), key: file.blob.publicArea,
        claim: AccessClaim(
          guards.rules, indices: guards.passcode?.indices, presence: guards.presence, pcrs: guards.pcrs),
        otp: TypedOTP(parsing: SecretBytes(OTPEntries.sampleText)))
    }
    pending = try Self.challenging(requests[1])
  }

  func all() throws -> [FuzzEntry] {
    try [object(), request(), challenge(), response(), token(), requestHeader(), structures(), registry()]
  }

  private static func challenging(_ request: EnrollmentRequest) throws -> PendingChallenge {
    try PendingChallenge(request, account: Account("ann"), isVouchedByCaller: true, at: SampleAuthority.time)
  }

  private static func demandStable(_ encoded: () throws -> Data, _ again: (Data) throws -> Data) throws {
    try demand("a message survives being written") {
      let written = try encoded()
      return try again(written) == written
    }
  }

  private func object() throws -> FuzzEntry {
    struct Subject: Decodable { let sub: String? }
    let claims = #"{"sub": "a\n\u00e9\ud83d\ude00", "exp": -1.5e+3, "list": [true, false, null, {"a": {}}, []]}"#
    return FuzzEntry("JSON object", seeds: [claims.octets, claims.wide]) { input in
      let object = try JSONObject(parsing: input)
      try Self.demandStable({ Data(object.text) }, { Data(try JSONObject(parsing: $0).text) })
      guard let subject = object.string("sub") else { return }
      try demand("a string survives being quoted") {
        try JSONObject(parsing: "{\"a\":\(JSON.string(subject).text)}".octets).string("a")?.octets == subject.octets
      }
      try demand("Foundation reads the same string") {
        try JSONDecoder().decode(Subject.self, from: Data(object.text)).sub == subject
      }
    }
  }

  private func request() throws -> FuzzEntry {
    FuzzEntry("enrollment request", seeds: try requests.map { Array(try $0.encoded()) }) { input in
      let request = try EnrollmentRequest(parsing: Data(input))
      try Self.demandStable(request.encoded) { try EnrollmentRequest(parsing: $0).encoded() }
      try request.check(against: roots, at: SampleAuthority.time)
      try demand("a request that passes gets a challenge, for the certified TPM") {
        try Self.challenging(request).challenge.endorsementKey.p256PublicKey() == key.publicKey
      }
    }
  }

  private func challenge() throws -> FuzzEntry {
    FuzzEntry("enrollment challenge", seeds: [Array(try pending.challenge.encoded())]) { input in
      let challenge = try EnrollmentChallenge(parsing: Data(input))
      try Self.demandStable(challenge.encoded) { try EnrollmentChallenge(parsing: $0).encoded() }
    }
  }

  /// A `TPMS_ATTEST` that certifies the first key.
  private var statement: [UInt8] {
    let fields: [[UInt8]] = [
      [0xFF, 0x54, 0x43, 0x47, 0x80, 0x17, 0, 0, 0, 32], .init(filler: 1), .init(filler: 0, 25), [0, 34],
      requests[0].key.name, [0, 0],
    ]
    return Array(fields.joined())
  }

  private func signed(_ draft: JSONWebSignature.Draft) throws -> String {
    draft.text(with: try key.signature(forDigest: draft.digest))
  }

  private func response() throws -> FuzzEntry {
    let nonce = [UInt8](filler: 1)
    let signature = try key.signature(forDigest: HashAlgorithm.sha256.hash(statement))
    let seed = try EnrollmentResponse(
      challenge: nonce, secret: SecretBytes(nonce),
      certification: Certification(statement: statement, signature: signature),
      proof: signed(.init(type: EnrollmentResponse.proofType, key: key.publicKey, payload: nonce)))
    return FuzzEntry("enrollment response", seeds: [Array(try seed.encoded())]) { input in
      let response = try EnrollmentResponse(parsing: Data(input))
      try Self.demandStable(response.encoded) { try EnrollmentResponse(parsing: $0).encoded() }
      try demand("only what was certified is") {
        response.certification.content(signedBy: key.publicKey) == nil || response.certification.statement == statement
      }
      guard try response.proves(key.publicKey, nonce: nonce) else { throw unfitInput }
    }
  }

  private func token() throws -> FuzzEntry {
    let payload = "Pay 10".octets
    let seed = try signed(.init(type: "JWT", key: key.publicKey, payload: payload))
    return FuzzEntry("web signature", seeds: [seed.octets, seed.wide]) { input in
      let token = try JSONWebSignature(parsing: Data(input))
      guard token.isSigned(by: key.publicKey) else { throw unfitInput }
      try demand("only what was signed verifies") { Array(token.payload) == payload }
    }
  }

  private func requestHeader() throws -> FuzzEntry {
    let seed = #"{"version":1,"aud":"https://a.example","iat":1800000000,"jti":"a","otp":"\#(OTPEntries.sampleText)"}"#
    return FuzzEntry("signed request", seeds: [seed.octets]) { input in
      let header = try RequestHeader(JSONObject(parsing: input))
      try demand("a request's header survives being signed") {
        let text = try signed(header.draft(Data(), key: key.publicKey))
        let again = try RequestHeader(JSONWebSignature(parsing: Data(text.utf8)).header)
        return again.audience == header.audience && again.time == header.time && again.id == header.id
          && again.otp?.text == header.otp?.text
      }
    }
  }

  /// What messages hold in base64, where a change to one byte would otherwise be hard to make.
  private func structures() throws -> FuzzEntry {
    let signature = try key.signature(forDigest: [UInt8](filler: 1))
    let areas = try EndorsementProfile.all.map { try $0.template() } + [requests[3].key, requests[0].attestationKey]
    return FuzzEntry("TPM structures", seeds: areas.map(\.bytes) + [statement]) { input in
      if let certification = try? Certification(statement: input, signature: signature) {
        return try demand("another signature certifies nothing") {
          certification.content(signedBy: key.publicKey) == nil
        }
      }
      let area = try PublicArea(bytes: input)
      try demand("no key is fit for two roles") { !area.isEndorsementKey || KeyUsage(area).isEmpty }
      if area.isStorageKey { _ = try area.likelyTemplates() }
    }
  }

  private func registry() throws -> FuzzEntry {
    let time = SampleAuthority.time
    let token = OTPToken(id: "cccccccccccb", account: "ann", serial: "1", added: time)
    var spans = PrunedSpans()
    for second in [1, 5] as [Int64] { spans.add(second, at: 400) }
    let samples: [any Stored] = [
      pending, Enrollment(candidate: pending.candidate, enrolled: time, expires: time, revoked: time),
      StoredToken(token: token, secrets: SecretBytes([UInt8](filler: 1, 22))), try Account("ann"),
      SeenRequest(time: 1), PruningMark(time: 1), spans,
    ]
    let seeds = try samples.enumerated().map { [UInt8($0), 1] + (try $1.fields().encoded()) }
    return FuzzEntry("registry record", seeds: seeds) { input in
      let kind = type(of: samples[Int(input.first ?? 0) % samples.count])
      let stored = try kind.init(key: "", value: Data(Array(input.dropFirst()).checksummed()))
      try demand("a record can be written and read again") {
        try kind.init(key: "", value: stored.record(key: "").value).prunableAt == stored.prunableAt
      }
    }
  }
}
