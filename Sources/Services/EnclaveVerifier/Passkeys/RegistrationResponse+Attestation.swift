// The attestation formats that are checked (Web Authentication Level 3, chapter 8).

import EnclaveCoding
import EnclavePKI
import EnclaveTPMStructures
import FoundationEssentials

extension RegistrationResponse {
  /// Windows Hello attests with RSA and SHA-1. No passkey may have that algorithm.
  private static let rs1: Int = -65535

  /// Returns the format, or `none` for one that is not checked.
  func checkAttestation(against roots: EndorsementRoots?, at time: Date) throws -> String {
    let chain: [Certificate]
    switch format {
    case "packed": chain = try checkPacked()
    case "fido-u2f": chain = try checkU2F()
    case "tpm": chain = try checkTPM()
    case "none" where statement != .map([:]): throw bad("is not empty")
    default: chain = []
    }
    let isChecked = ["packed", "fido-u2f", "tpm"].contains(format)
    guard let roots else { return isChecked ? format : "none" }
    guard let leaf = chain.first else {
      throw Refusal.unknownRoot.error(
        "The passkey has no attestation by its maker in the packed, fido-u2f or tpm format.",
        hint: "Use another authenticator, or register it with no roots. Synced passkeys have none.")
    }
    try roots.requireTrusted(leaf, through: Array(chain.dropFirst()), called: "attestation certificate", at: time)
    return format
  }

  private var attestedBytes: [UInt8] { authenticator.bytes + credential.client.hash }

  private func checkPacked() throws -> [Certificate] {
    guard statement["x5c"] != nil else {
      guard statement["alg"]?.integer == attested.key.algorithm.rawValue,
        try attested.key.signed(attestedBytes, as: bytes("sig"))
      else { throw bad("is not signed by the passkey itself") }
      return []
    }
    let (leaf, chain) = try certificates()
    guard leaf.namesVendor else { throw bad("has a certificate whose subject is not an authenticator's") }
    try requireSignature(of: leaf, over: attestedBytes, algorithm: statement["alg"]?.integer)
    return chain
  }

  private func checkU2F() throws -> [Certificate] {
    let chain = try certificateChain()
    guard chain.count == 1, let leaf = chain.first, leaf.key?.kind == .p256,
      case .ecdsa(.p256, let point) = attested.key.key
    else { throw bad("needs one certificate, and keys on P-256") }
    let message = [0] + authenticator.relyingPartyHash + credential.client.hash + attested.id + point
    try requireSignature(
      of: AttestationCertificate(leaf), over: message, algorithm: CredentialKey.Algorithm.es256.rawValue)
    return chain
  }

  private func checkTPM() throws -> [Certificate] {
    let (leaf, chain) = try certificates()
    guard statement["ver"]?.text == "2.0" else { throw bad("is not a TPM 2.0's") }
    guard leaf.isForTPM else { throw bad("has a certificate that is not for a TPM's attestation key") }
    let (area, information) = (try bytes("pubArea"), try bytes("certInfo"))
    guard let object = try? PublicArea(unsized: area), object.verifyingKey == attested.key.key else {
      throw bad("is for another key")
    }
    let hash = try requireSignature(of: leaf, over: information, algorithm: statement["alg"]?.integer)
    guard let certified = Certification.content(of: information), certified.name == object.name,
      try certified.nonce == hash.hash(attestedBytes)
    else { throw bad("does not certify this key for this response") }
    return chain
  }

  /// Returns the algorithm's hash.
  @discardableResult
  private func requireSignature(of leaf: AttestationCertificate, over message: [UInt8], algorithm number: Int?) throws
    -> HashAlgorithm
  {
    let algorithm = number.flatMap(CredentialKey.Algorithm.init)
    guard let hash = format == "tpm" && number == Self.rs1 ? .sha1 : algorithm?.hash else {
      throw Refusal.wrongAlgorithm.error(
        "The passkey's attestation is signed with an algorithm that is not supported.", cause: .explained)
    }
    let family: AttestationCertificate.Family =
      switch algorithm {
      case .es256, .es384, .es512: .ecdsa
      case .edDSA, .ed448: .edDSA
      case .rs256, nil: .rsa
      }
    guard leaf.signed(message, as: try bytes("sig"), family: family, hash: hash) else {
      throw bad("is not signed by its certificate's key")
    }
    return hash
  }

  /// With what the packed and tpm formats both demand of the first.
  private func certificates() throws -> (leaf: AttestationCertificate, chain: [Certificate]) {
    let chain = try certificateChain()
    guard let leaf = chain.first.map(AttestationCertificate.init), leaf.isEndEntity else {
      throw bad("has no certificate, or an authority's, or one that is older than X.509 version 3")
    }
    guard leaf.allows(model: attested.model) else { throw bad("has the certificate of another model") }
    return (leaf, chain)
  }

  private func certificateChain() throws -> [Certificate] {
    try (statement["x5c"]?.items ?? []).map { item in
      guard let der = item.bytes, let certificate = Certificate(startOf: der[...]), certificate.der == der else {
        throw bad("has a certificate that cannot be read")
      }
      return certificate
    }
  }

  private func bytes(_ name: String) throws -> [UInt8] {
    guard let bytes = statement[name]?.bytes else { throw bad("lacks its \(name)") }
    return bytes
  }

  private func bad(_ fault: String) -> EnclaveError {
    Refusal.badAttestation.error("The passkey's \(format) attestation \(fault).")
  }
}
