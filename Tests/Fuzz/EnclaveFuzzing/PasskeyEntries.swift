import EnclaveCoding
import EnclaveCrypto
import EnclaveTPMStructures
import FoundationEssentials

@testable import EnclaveVerifier
@testable import TPMEnclave

/// WebAuthn's responses. An input has the parts that JSON would hold in base64, where they would be hard to change.
struct PasskeyEntries {
  private static let id = [UInt8](filler: 1, 16)
  private static let client =
    #"{"type":"webauthn.get","challenge":"AAAA","origin":"https://a.example","crossOrigin":false}"#.octets

  private let key: SoftwareP256Key

  init() throws { key = try Samples().key }

  func all() throws -> [FuzzEntry] { try [registration(), assertion(), wholeResponse(), records()] }

  private static func item(_ kind: UInt8, _ content: [UInt8]) -> [UInt8] {
    [kind << 5 | 25] + Fields.bytes(of: UInt16(content.count)) + content
  }

  private static func map(_ pairs: KeyValuePairs<String, [UInt8]>) -> [UInt8] {
    [0xA0 | UInt8(pairs.count)] + pairs.flatMap { item(3, $0.key.octets) + $0.value }
  }

  private static func response(_ members: KeyValuePairs<String, [UInt8]>) -> Data {
    let response = JSON.object(members.map { ($0.key, .string(TextEncoding.base64url.string($0.value))) })
    let whole: JSON = [
      "type": .string("public-key"), "id": .string(TextEncoding.base64url.string(id)), "response": response,
    ]
    return Data(whole.text.utf8)
  }

  /// In COSE: P-256, Ed25519 and RSA.
  private var keys: [[UInt8]] {
    let point = key.publicKey.point
    let (x, y) = (Self.item(2, Array(point[1...32])), Self.item(2, Array(point[33...])))
    let parts: [[[UInt8]]] = [
      [[0xA5, 1, 2, 3, 0x26, 0x20, 1, 0x21], x, [0x22], y],
      [[0xA4, 1, 1, 3, 0x27, 0x20, 6, 0x21], Self.item(2, [0x58] + .init(filler: 0x66, 31))],
      [[0xA4, 1, 3, 3, 0x39, 1, 0, 0x20], Self.item(2, .init(filler: 0xC5, 256)), [0x21], Self.item(2, [1, 0, 1])],
    ]
    return parts.map { Array($0.joined()) }
  }

  private func data(holding key: [UInt8]?) -> [UInt8] {
    let start: [UInt8] = .init(filler: 2) + [key == nil ? 0x81 : 0xC1, 0, 0, 0, 1]
    let attested: [[UInt8]] = key.map { [.init(filler: 0, 16), [0, 16], Self.id, $0] } ?? []
    return start + attested.joined() + Self.map(["credProtect": [1]])
  }

  private func signature(of message: [UInt8]) throws -> [UInt8] {
    Array(try key.signature(forDigest: HashAlgorithm.sha256.hash(message)).derRepresentation)
  }

  private func registration() throws -> FuzzEntry {
    let (own, hash) = (data(holding: keys[0]), try HashAlgorithm.sha256.hash(Self.client))
    let certificate = try SampleAuthority().signing(SampleAuthority.endorsements(of: key.publicKey)[0])
    let u2f: [[UInt8]] = [[0], .init(filler: 2), hash, Self.id, key.publicKey.point]
    let statements = try [
      ("packed", own, Self.map(["alg": [0x26], "sig": Self.item(2, signature(of: own + hash))])),
      (
        "fido-u2f", own,
        Self.map(["sig": Self.item(2, signature(of: Array(u2f.joined()))), "x5c": [0x81] + Self.item(2, certificate)])
      ),
      ("none", data(holding: keys[1]), Self.map([:])), ("none", data(holding: keys[2]), Self.map([:])),
      // One changed letter leads into a format whose seed would need a maker.
      ("tpn", own, try tpmStatement(certificate)),
    ]
    let seeds = statements.map { format, data, statement in
      [UInt8](
        parts: Self.client,
        Self.map(["fmt": Self.item(3, format.octets), "attStmt": statement, "authData": Self.item(2, data)]))
    }
    return FuzzEntry("passkey registration", seeds: seeds) { input in
      let parts = input.parts(inGroupsOf: 2)
      let response = try RegistrationResponse(
        parsing: Self.response(["clientDataJSON": parts[0], "attestationObject": parts[1]]))
      let format = try response.checkAttestation(against: nil, at: SampleAuthority.time)
      try demand("a signed attestation covers the client's data") { format == "none" || parts[0] == Self.client }
      try demand("no key takes a signature of zeros") {
        !response.attested.key.signed([1], as: .init(filler: 0, 63))
      }
    }
  }

  private func tpmStatement(_ certificate: [UInt8]) throws -> [UInt8] {
    let area = try Samples().keyFiles()[0].blob.publicArea
    let certified: [[UInt8]] = [
      [0xFF, 0x54, 0x43, 0x47, 0x80, 0x17, 0, 0, 0, 32],
      try HashAlgorithm.sha256.hash(data(holding: keys[0]) + HashAlgorithm.sha256.hash(Self.client)),
      .init(filler: 0, 25), [0, 34], area.name, [0, 0],
    ]
    return try Self.map([
      "ver": Self.item(3, "2.0".octets), "alg": [0x26], "x5c": [0x81] + Self.item(2, certificate),
      "sig": Self.item(2, signature(of: Array(certified.joined()))),
      "certInfo": Self.item(2, Array(certified.joined())),
      "pubArea": Self.item(2, Array(area.bytes.dropFirst(2))),
    ])
  }

  private func assertion() throws -> FuzzEntry {
    let signed = try data(holding: nil) + HashAlgorithm.sha256.hash(Self.client)
    let seed = [UInt8](parts: Self.client, data(holding: nil), try signature(of: signed))
    return FuzzEntry("passkey assertion", seeds: [seed]) { input in
      let parts = input.parts(inGroupsOf: 3)
      let response = try AssertionResponse(
        parsing: Self.response(["clientDataJSON": parts[0], "authenticatorData": parts[1], "signature": parts[2]]))
      let message = response.authenticator.bytes + response.credential.client.hash
      guard try CredentialKey(keys[0]).signed(message, as: response.signature) else { throw unfitInput }
      try demand("only what was signed verifies") { message == signed }
    }
  }

  private func wholeResponse() -> FuzzEntry {
    let seed = Self.response([
      "clientDataJSON": Self.client, "authenticatorData": data(holding: nil), "signature": [1], "userHandle": [1],
    ])
    return FuzzEntry("passkey response", seeds: [Array(seed)]) { _ = try AssertionResponse(parsing: Data($0)) }
  }

  private func records() throws -> FuzzEntry {
    let time = SampleAuthority.time
    let token = StoredToken(
      token: OTPToken(id: "cb", account: "ann", serial: nil, added: time), secrets: SecretBytes([UInt8](filler: 1, 22)))
    let registryKey = try RegistryKey(SecretBytes([UInt8](filler: 3)))
    let samples: [any Stored] = [
      Ceremony(
        isLogin: true, relyingParty: "a.example", account: try Account("ann"), requiresVerification: true, expiry: time),
      Admission(kind: .p256, since: time), RevokedEndorsement(hash: .init(filler: 1), time: time),
      RegistryKeyMark(check: registryKey.check), try token.sealed(under: registryKey) ?? token,
    ]
    let kinds: [any Stored.Type] = samples.map { type(of: $0) } + [Passkey.self, PasskeyUser.self]
    let seeds = try samples.enumerated().map { number, sample in
      [UInt8(number)] + (try sample.record(key: "").value.dropLast(32))
    }
    return FuzzEntry("later registry records", seeds: seeds) { input in
      let kind = kinds[Int(input.first ?? 0) % kinds.count]
      let stored = try kind.init(key: "", value: Data(Array(input.dropFirst()).checksummed()))
      try demand("a record can be written and read again") {
        try kind.init(key: "", value: stored.record(key: "").value).prunableAt == stored.prunableAt
      }
      guard let read = stored as? StoredToken, let sealed = read.sealedSecrets else { return }
      let opened = try registryKey.open(sealed, of: read.token)
      try demand("sealed secrets open only for their own account") {
        opened == token.secrets && read.account == token.account
      }
    }
  }
}
