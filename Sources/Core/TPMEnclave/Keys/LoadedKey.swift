import EnclaveTPMDriver
import EnclaveTPMStructures
import FoundationEssentials

/// A key inside the TPM, for the length of one connection.
package final class LoadedKey {
  private let key: EnclaveKey
  private let tpm: TPM
  private let handle: Handle
  private let parent: Handle
  private let authorizer: KeyAuthorizer

  fileprivate init(_ plan: AuthorizationPlan, in tpm: TPM, _ credentials: Credentials) throws {
    let loaded = try plan.key.load(into: tpm, credentials)
    (key, self.tpm, handle, parent) = (plan.key, tpm, loaded.key, loaded.parent)
    authorizer = KeyAuthorizer(plan, Prover(tpm, saltingTo: loaded.parent), credentials)
  }

  /// Whether someone else is waiting for the TPM.
  package var shouldYield: Bool { tpm.isWanted }

  package func signature(forDigest digest: some DataProtocol, isLastUse: Bool = false) throws -> P256Signature {
    try pendingSignature(forDigest: digest, isLastUse: isLastUse).verified()
  }

  /// For a batch: the signature is verified while the TPM makes the next one, unless it is asked for before.
  package func pendingSignature(forDigest digest: some DataProtocol, isLastUse: Bool = false) throws -> PendingSignature
  {
    let digest = try Self.fitted(digest)
    guard let hash = key.blob.publicArea.ecdsaHash else { throw TPM.impossibleAnswer }
    let signature = try authorizer.authorize(.sign(digest: digest), isLastUse: isLastUse) {
      try tpm.sign(digest, as: hash, with: handle, $0)
    }
    let pending = PendingSignature(signature, digest: digest, key: key.publicKey)
    tpm.errand = { _ = try? pending.verified() }
    return pending
  }

  func sharedSecret(with peer: P256PublicKey) throws -> P256SharedSecret {
    try authorizer.authorize(.agree(peer: peer), isLastUse: true) {
      P256SharedSecret(try tpm.agree(with: peer, using: handle, $0))
    }
  }

  /// `signer` is an attestation key under the same parent.
  func certification(by signer: KeyBlob, nonce: [UInt8]) throws -> Certification {
    let loaded = try tpm.load(signer, under: parent)
    let certification = try authorizer.authorizeCertification { try tpm.certify(handle, $0, by: loaded, nonce: nonce) }
    guard let content = try certification.content(signedBy: signer.publicArea.p256PublicKey()),
      content == (key.blob.publicArea.name, nonce)
    else { throw TPM.impossibleAnswer }
    return certification
  }

  /// The 32 bytes that ECDSA on P-256 makes of a digest. Most TPMs take no other length.
  static func fitted(_ digest: some DataProtocol) throws -> [UInt8] {
    guard HashAlgorithm.all.contains(where: { $0.digestLength == digest.count }) else {
      throw EnclaveError(
        .malformedInput, "A digest is 20, 28, 32, 48 or 64 bytes long, and this one has \(digest.count).",
        hint: "Hash the message first, or sign the message itself.")
    }
    let bytes = Array(digest)
    return bytes.count == 32 ? bytes : [UInt8](repeating: 0, count: max(32 - bytes.count, 0)) + bytes.prefix(32)
  }
}

extension EnclaveKey {
  /// `body` starts again if a person has to be asked in the middle of it. `first` is its first command, if known.
  func withLoadedKey<Value>(
    for usage: KeyUsage, first: KeyCommand?, context: AuthenticationContext?, _ body: (LoadedKey) throws -> Value
  ) throws -> Value {
    try require(usage)
    let credentials = Credentials(context)
    var plan = try AuthorizationPlan(self, credentials)
    func askForSecrets() throws { for demand in try plan.foreseenDemands() { try credentials.ask(demand) } }
    func askForApproval(of command: KeyCommand) throws {
      do { try credentials.ask(toApprove: command, for: self) } catch let error as EnclaveError {
        // A refusal or a cancel is the user's answer. Anything else means that they could not be asked.
        guard ![.authenticationFailed, .authenticationCancelled].contains(error.code), plan.fallBack() else {
          throw error
        }
        try askForSecrets()
      }
    }
    try askForSecrets()
    if let first, try plan.foreseesApproval() { try askForApproval(of: first) }
    var repeats: (command: KeyCommand?, count: Int) = (nil, 0)
    while true {
      do {
        return try enclave.withTPM(credentials) { try body(LoadedKey(plan, in: $0, credentials)) }
      } catch let needed as ApprovalNeeded {
        repeats = (needed.command, repeats.command == needed.command ? repeats.count + 1 : 1)
        guard repeats.count <= 3 else {
          throw EnclaveError(
            .unavailable, "Each approval for \(label) lapsed before the TPM could take it.",
            cause: .presenceFault, hint: "Check the presence service.")
        }
        try askForApproval(of: needed.command)
      }
    }
  }
}
