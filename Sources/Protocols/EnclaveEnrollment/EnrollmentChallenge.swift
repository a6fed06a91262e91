import EnclaveCoding
import EnclaveCrypto
import EnclavePKI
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

/// The third message. It names no key: the verifier takes those from the challenge that it stored.
package struct EnrollmentResponse: Sendable {
  package static let secretLength: Int = 32
  package static let proofType: String = "enclave-enrollment+jws"

  package let challenge: [UInt8]
  package let secret: SecretBytes
  package let certification: Certification
  /// A JWS by the key itself, since even a key whose policy nobody can meet can be certified.
  package let proof: String

  package init(challenge: [UInt8], secret: SecretBytes, certification: Certification, proof: String) {
    self.challenge = challenge
    self.secret = secret
    self.certification = certification
    self.proof = proof
  }

  package init(parsing input: Data) throws {
    self = try Message.reading(input, kind: "response", from: "enclave enroll respond") { message in
      let signature = try message.binary("signature") { try P256Signature(rawRepresentation: $0) }
      return try EnrollmentResponse(
        challenge: message.bytes("id", count: EnrollmentChallenge.idLength),
        secret: SecretBytes(message.bytes("secret", count: Self.secretLength)),
        certification: message.binary("certification") { try Certification(statement: $0, signature: signature) },
        proof: message.value("proof") { text in
          _ = try JSONWebSignature(parsing: Data(text.utf8))
          return text
        })
    }
  }

  package func encoded() throws -> Data {
    var message = try Message(kind: "response")
    try message.put("id", bytes: challenge)
    try message.put("secret", secret.withUnsafeBytes { TextEncoding.base64url.string($0) })
    try message.put("certification", bytes: certification.statement)
    try message.put("signature", bytes: Array(certification.signature.rawRepresentation))
    try message.put("proof", proof)
    return message.encoded
  }

  package func proves(_ key: P256PublicKey, nonce: [UInt8]) throws -> Bool {
    let proof = try JSONWebSignature(parsing: Data(proof.utf8))
    return proof.header.string("alg") == JSONWebSignature.algorithm && proof.header.string("typ") == Self.proofType
      && proof.payload.elementsEqual(nonce) && proof.isSigned(by: key)
  }
}
