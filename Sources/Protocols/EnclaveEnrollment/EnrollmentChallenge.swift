import EnclaveCoding
import EnclaveCrypto
import EnclaveTPMStructures
import FoundationEssentials

/// The second message: a secret that only the claimed TPM can open, and only while it holds the attestation key.
package struct EnrollmentChallenge: Sendable {
  package static let idLength: Int = 32

  package let id: [UInt8]
  package let keyThumbprint: String
  package let endorsementKey: PublicArea
  package let attestationKeyName: [UInt8]
  package let credential: WrappedCredential
  /// In seconds since 1970, by the verifier's clock.
  package let expiry: Int64

  package init(
    id: [UInt8], keyThumbprint: String, endorsementKey: PublicArea, attestationKeyName: [UInt8],
    credential: WrappedCredential, expiry: Int64
  ) {
    self.id = id
    self.keyThumbprint = keyThumbprint
    self.endorsementKey = endorsementKey
    self.attestationKeyName = attestationKeyName
    self.credential = credential
    self.expiry = expiry
  }

  package init(parsing input: Data) throws {
    self = try Message.reading(input, kind: "challenge", from: "enclave verifier challenge") { message in
      guard let expiry = message.members.integer("expires") else { throw Message.unusable("expires") }
      return try EnrollmentChallenge(
        id: message.bytes("id", count: Self.idLength), keyThumbprint: message.value("key") { $0 },
        endorsementKey: message.binary("endorsementKey", PublicArea.init(bytes:)),
        attestationKeyName: message.bytes("attestationKey"),
        credential: WrappedCredential(blob: message.bytes("credential"), seed: message.bytes("seed")), expiry: expiry)
    }
  }

  package func encoded() throws -> Data {
    var message = try Message(kind: "challenge")
    try message.put("id", bytes: id)
    try message.put("key", keyThumbprint)
    try message.put("endorsementKey", bytes: endorsementKey.bytes)
    try message.put("attestationKey", bytes: attestationKeyName)
    try message.put("credential", bytes: credential.blob)
    try message.put("seed", bytes: credential.seed)
    try message.put("expires", number: expiry)
    return message.encoded
  }

  /// What the TPM and the key both sign. It covers the audience, so that one server cannot relay another's challenge.
  package func nonce(for audience: Audience) throws -> [UInt8] {
    let purpose = try Array("enclave-enrollment-v1\0".utf8) + HashAlgorithm.sha256.hash(Array(audience.text.utf8))
    return try HashAlgorithm.sha256.hash(purpose + id + credential.blob + credential.seed)
  }
}
