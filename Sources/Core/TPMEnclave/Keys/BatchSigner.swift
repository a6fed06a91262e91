/// Where a long run of digests comes from, and where their signatures go.
package protocol SigningBatch {
  /// The next digest, however long that takes, or nil at the end.
  func nextDigest() throws -> [UInt8]?

  /// The next digest, or nil if getting it would mean waiting, or reading on when `isWanted` says that the TPM is.
  /// A later call carries on where this one stopped.
  func nextDigestAtHand(isWanted: () -> Bool) throws -> [UInt8]?

  /// Whether `write` would return at once.
  var isReadyToWrite: Bool { get }

  func write(_ signature: P256Signature) throws
}

/// Signs a batch, keeping the key loaded only while nothing can block: every wait happens with the TPM free.
final class BatchSigner<Batch: SigningBatch> {
  private let batch: Batch
  private let key: EnclaveKey
  private let context: AuthenticationContext?
  /// Taken from the batch, and not signed yet. It outlasts a prompt, so that no digest is skipped or repeated.
  private var unsigned: [UInt8]?
  private var unwritten: [PendingSignature] = []

  init(_ batch: Batch, _ key: EnclaveKey, _ context: AuthenticationContext?) {
    self.batch = batch
    self.key = key
    self.context = context
  }

  /// One signature is held back, to be verified while the TPM makes the next. None may wait behind a prompt.
  private var heldBack: Int { key.accessControl == .privateKeyUsage && !key.needsPassword ? 1 : 0 }

  func run() throws {
    while let digest = try batch.nextDigest() {
      unsigned = digest
      let outcome = Result { try key.blocking.withSigner(context: context, signUntilAWait) }
      // What was signed before a failure is still owed.
      try write(leaving: 0)
      try outcome.get()
    }
  }

  private func signUntilAWait(_ loaded: LoadedKey) throws {
    while let digest = unsigned {
      let previous = unwritten.last
      unwritten.append(try loaded.pendingSignature(forDigest: digest, meanwhile: { _ = try? previous?.verified() }))
      unsigned = nil
      guard batch.isReadyToWrite, !loaded.shouldYield else { return }
      try write(leaving: heldBack)
      unsigned = try batch.nextDigestAtHand(isWanted: { loaded.shouldYield })
    }
  }

  private func write(leaving count: Int) throws {
    do {
      while unwritten.count > count { try batch.write(unwritten.removeFirst().verified()) }
    } catch {
      // A later signature would take the failed one's place.
      unwritten = []
      throw error
    }
  }
}
