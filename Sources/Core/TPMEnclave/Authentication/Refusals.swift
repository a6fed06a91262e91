import EnclaveCrypto
import EnclaveSystem

/// Whether the TPM has refused a secret. Answers that come from one secret can share it.
final class RefusalRecord: Sendable {
  private let recorded: Monitor<EnclaveError?> = Monitor(nil)
  /// What later uses fail with, if not the TPM's own refusal.
  private let repetition: EnclaveError?
  private let onRefusal: @Sendable () -> Void

  init(repetition: EnclaveError? = nil, onRefusal: @escaping @Sendable () -> Void = {}) {
    self.repetition = repetition
    self.onRefusal = onRefusal
  }

  var error: EnclaveError? { recorded.withLock { $0 } }

  func record(_ error: EnclaveError) {
    recorded.withLock { $0 = repetition ?? error }
    onRefusal()
  }
}

/// The secrets that the TPM has refused a long-lived process.
final class RefusedSecrets: Sendable {
  private static let mostTyped: Int = 64

  private let known: Monitor<[Demand.Slot: RefusalRecord]> = Monitor([:])
  /// Digests of wrong answers alone, the latest last.
  private let typed: Monitor<[SecretBytes]> = Monitor([])

  /// One record serves every key, but for one whose file a client brought: that must not bar the others.
  func record(ofKnown demand: Demand) -> RefusalRecord {
    known.withLock { known in
      let general = Demand.Slot(kind: demand.slot.kind, owner: [])
      let slot = demand.isSaltInDoubt && known[general]?.error == nil ? demand.slot : general
      let record = known[slot] ?? RefusalRecord(repetition: Self.repetition(of: slot.kind))
      known[slot] = record
      return record
    }
  }

  func record(ofTyped secret: SecretBytes, as slot: Demand.Slot) throws -> RefusalRecord {
    let digest = try HashAlgorithm.sha256.hash(secret: SecretBytes(slot.owner) + secret)
    guard !typed.withLock({ $0.contains(digest) }) else {
      throw Self.repetition(of: slot.kind).leading(hint: "Give another. If it has become right, restart the agent.")
    }
    return RefusalRecord { [typed] in typed.withLock { $0 = Array(($0 + [digest]).suffix(Self.mostTyped)) } }
  }

  private static func repetition(of kind: CredentialRequest.Kind) -> EnclaveError {
    EnclaveError(
      .authenticationFailed, "The \(kind) that was given has failed, and is not tried again.", cause: .refusedBefore,
      hint: "Start again with the right one.")
  }
}
