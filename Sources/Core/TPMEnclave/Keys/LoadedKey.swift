import EnclaveSystem
import EnclaveTPMDriver
import EnclaveTPMStructures
import FoundationEssentials

/// A key inside the TPM, for the length of one connection.
package final class LoadedKey {
  private let plan: AuthorizationPlan
  private let tpm: TPM
  private let credentials: Credentials
  private let authorizer: KeyAuthorizer
  private var loaded: (key: Handle, parent: Handle)?
  private var key: EnclaveKey { plan.key }

  /// Loads the key before anything else.
  init(_ plan: AuthorizationPlan, in tpm: TPM, lookingFirst: Bool = false, _ credentials: Credentials) throws {
    let loaded = try plan.key.load(into: tpm, lookingFirst: lookingFirst, credentials)
    let saltKey = try plan.key.recordWithAnotherParent?.saltKey(in: tpm, credentials) ?? loaded.parent
    (self.plan, self.tpm, self.credentials, self.loaded) = (plan, tpm, credentials, loaded)
    authorizer = KeyAuthorizer(plan, Prover(tpm, saltingTo: saltKey), credentials)
  }

  private init(deferring plan: AuthorizationPlan, in tpm: TPM, _ credentials: Credentials) throws {
    (self.plan, self.tpm, self.credentials) = (plan, tpm, credentials)
    authorizer = KeyAuthorizer(plan, Prover(tpm, saltingTo: try plan.key.file.parent.reference(in: tpm)), credentials)
  }

  /// Loads the key only once its policy is satisfied, since a resource manager swaps it round every command.
  ///
  /// The policy session is salted to whatever is at the parent's handle, and is authenticated before any secret is
  /// proved. So a wrong parent fails there, and costs no try. Loading then finds the real one, or the deeper fault.
  static func loadingLast<Value>(
    _ plan: AuthorizationPlan, in tpm: TPM, _ credentials: Credentials, _ body: (LoadedKey) throws -> Value
  ) throws -> Value {
    let deferred = try LoadedKey(deferring: plan, in: tpm, credentials)
    do {
      return try body(deferred)
    } catch let error as EnclaveError where !deferred.authorizer.hasProvedParent {
      let pinned = plan.key.file.parent
      let isInPlace = (try? tpm.readPublic(at: pinned.handle) == pinned.area) ?? true
      guard isInPlace else { return try body(LoadedKey(plan, in: tpm, lookingFirst: true, credentials)) }
      throw error
    }
  }

  /// Whether someone else is waiting for the TPM.
  package var shouldYield: Bool { tpm.isWanted }
  /// Whether other programs can use the TPM meanwhile.
  var isManaged: Bool { tpm.address.isManaged }

  package func signature(forDigest digest: some DataProtocol, isLastUse: Bool = false) throws -> P256Signature {
    try pendingSignature(forDigest: digest, isLastUse: isLastUse).verified()
  }

  /// `meanwhile` runs while the TPM signs.
  func pendingSignature(forDigest digest: some DataProtocol, isLastUse: Bool = false, meanwhile: (() -> Void)? = nil)
    throws -> PendingSignature
  {
    let digest = try EnclaveKey.fitted(digest)
    guard let hash = key.blob.publicArea.ecdsaHash else { throw TPM.impossibleAnswer }
    let signature = try authorizer.authorize(
      .sign(digest: digest), isLastUse: isLastUse, loading: handle
    ) {
      try tpm.sign(digest, as: hash, with: $0, $1, meanwhile: meanwhile)
    }
    return PendingSignature(signature, digest: digest, key: key.publicKey)
  }

  func sharedSecret(with peer: P256PublicKey) throws -> P256SharedSecret {
    try authorizer.authorize(.agree(peer: peer), isLastUse: true, loading: handle) {
      P256SharedSecret(try tpm.agree(with: peer, using: $0, $1))
    }
  }

  /// `signer` is an attestation key under the same parent.
  func certification(by signer: KeyBlob, nonce: [UInt8]) throws -> Certification {
    let (handle, parent) = try handles()
    let loaded = try tpm.load(signer, under: parent)
    let certification = try authorizer.authorizeCertification { try tpm.certify(handle, $0, by: loaded, nonce: nonce) }
    guard let content = try certification.content(signedBy: signer.publicArea.p256PublicKey()),
      content == (key.blob.publicArea.name, nonce)
    else { throw TPM.impossibleAnswer }
    return certification
  }

  private func handle() throws -> Handle { try handles().key }

  private func handles() throws -> (key: Handle, parent: Handle) {
    let handles = try loaded ?? key.load(into: tpm, credentials)
    loaded = handles
    return handles
  }
}

/// What the TPM answered, which nobody gets before it has been verified: where another program shares an unmanaged
/// TPM, our handle can come to name its key, with no error.
final class PendingSignature {
  private let answer: P256Signature
  private let digest: [UInt8]
  private let key: P256PublicKey
  private var checked: P256Signature?

  init(_ answer: P256Signature, digest: [UInt8], key: P256PublicKey) {
    self.answer = answer
    self.digest = digest
    self.key = key
  }

  /// The signature, with a low S.
  func verified() throws -> P256Signature {
    if let checked { return checked }
    let signature = answer.lowS
    guard key.isValidSignature(signature, forDigest: digest) else { throw TPM.impossibleAnswer }
    checked = signature
    return signature
  }
}

extension EnclaveKey {
  /// Loads the key: in one TPM command where its parent is at the pinned handle, and else by finding that parent.
  /// `lookingFirst` spends a command to be sure that no try is spent.
  func load(into tpm: TPM, lookingFirst: Bool = false, _ credentials: Credentials) throws -> (
    key: Handle, parent: Handle
  ) {
    let pinned = file.parent
    // A load under another program's key can count as a wrong guess. After that has happened once, look first.
    let marker = try? wrongParentMarker()
    if !lookingFirst, !isFromClient, let marker, (try? Files.exists(marker)) == false {
      do {
        let parent = try pinned.reference(in: tpm)
        return (try load(under: parent, in: tpm), parent)
      } catch let error as EnclaveError where error.response?.blamesRequest == true || error.response == .lockout {
        if error.response == .authorizationFailed {
          try? Files.write([UInt8](), to: marker, mode: 0o600, replacing: true)
        }
      }
    }
    return try pinned.find(for: label, in: tpm, credentials) { parent in
      do { return (try load(under: parent, in: tpm), parent) } catch let error as EnclaveError {
        throw explained(error)
      }
    }
  }

  private func load(under parent: Handle, in tpm: TPM) throws -> Handle {
    guard let importParent = file.guards.importParent else { return try tpm.load(file.blob, under: parent) }
    return try tpm.using(importParent, under: parent, to: .load) { try tpm.load(file.blob, under: $0, $1) }
  }

  private func wrongParentMarker() throws -> String {
    let place = try HashAlgorithm.sha256.hash(Array("\(enclave.tpm) \(file.parent.handle)".utf8)).prefix(12).hex
    return try "\(enclave.runtimeDirectory())/stranger-\(place)"
  }

  /// Explains a refusal to load under the right parent.
  private func explained(_ refusal: EnclaveError) -> EnclaveError {
    guard let response = refusal.response, response.blamesRequest, !response.isWrongAuthValue else { return refusal }
    return EnclaveError(
      .malformedInput, "The TPM will not load \(label), though its parent is there: the key's data is damaged.",
      hint: "Restore it from a backup.", tpmCode: refusal.tpmCode)
  }
}
