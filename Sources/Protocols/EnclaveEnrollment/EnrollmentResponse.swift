import EnclaveCoding
import EnclaveCrypto
import EnclavePKI
import EnclaveTPMStructures
import FoundationEssentials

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
