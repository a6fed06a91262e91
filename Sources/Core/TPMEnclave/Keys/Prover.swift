import EnclaveTPMDriver
import EnclaveTPMStructures

/// Satisfies policies within one connection, in sessions salted to one parent.
final class Prover {
  /// Runs commands with an index's authValue, and explains their refusal.
  typealias Secret = (_ index: NVArea, _ commands: (SecretBytes) throws -> Void) throws -> Void
  /// Signs for a `signed` step, given the session's nonce and the step's reference.
  typealias Approver = (_ nonce: [UInt8], _ reference: [UInt8]) throws -> (Approval, P256Signature)

  let tpm: TPM
  private let parent: Handle
  private var hmac: Session?
  private(set) var hasAuthenticatedSession: Bool = false

  init(_ tpm: TPM, saltingTo parent: Handle) {
    self.tpm = tpm
    self.parent = parent
  }

  /// The HMAC session, started on first use.
  func session() throws -> Session {
    let session = try hmac ?? tpm.startSession(saltedTo: parent)
    hmac = session
    return session
  }

  /// Runs one command in the HMAC session. With `isLastUse` the TPM ends the session, which saves flushing it.
  func proving<Value>(_ authValue: SecretBytes, isLastUse: Bool = false, _ command: (Authorization) throws -> Value)
    throws -> Value
  {
    let value = try command(session().authorization(proving: authValue, isLastUse: isLastUse))
    if isLastUse { hmac = nil }
    return value
  }

  /// Takes `path` in a new policy session, which `command` must use up. A session is never kept for a second command,
  /// because ESAPI can break on one that has been through PolicyAuthValue.
  func satisfying<Value>(
    _ path: [PolicyStep], secret: Secret = { _, _ in throw missingProof }, approver: Approver? = nil,
    boot: BootEvidence? = nil,
    isLastUse: Bool = false, _ command: (Session) throws -> Value
  ) throws -> Value {
    let policy = try tpm.startPolicySession(saltedTo: parent)
    let lastProof = path.lastIndex { $0.provedIndex != nil }
    do {
      if Self.bringsInProof(path) {
        try tpm.authenticate(policy)
        hasAuthenticatedSession = true
      }
      for (position, step) in path.enumerated() {
        switch step {
        case .prove(let index):
          try secret(index) { authValue in
            try proving(authValue) { try tpm.assertSecret(of: index, $0, in: policy) }
            try proving(authValue, isLastUse: isLastUse && position == lastProof) {
              try tpm.assertWritten(index, $0, in: policy)
            }
          }
        case .signed(let key, let reference):
          guard let approver else { throw Self.missingProof }
          let (approval, signature) = try approver(tpm.nonce(of: policy), reference)
          try tpm.assertSigned(approval, by: key, signature, in: policy)
        case .authorize(let key):
          guard let boot else { throw Self.missingProof }
          try tpm.assert(.pcrs(boot.values), in: policy)
          try tpm.assertAuthorized(boot.values.policyDigest(), by: key, signature: boot.signature, in: policy)
        case .authorizeNV:
          guard let boot else { throw Self.missingProof }
          try tpm.assert(.pcrs(boot.values), in: policy)
          try tpm.assert(step, in: policy)
        case .pcrs(let pinned):
          do { try tpm.assert(step, in: policy) } catch let error as EnclaveError where error.response == .wrongValue {
            throw try tpm.changedPCRs(pinned) ?? error
          }
        default: try tpm.assert(step, in: policy)
        }
      }
      return try command(policy)
    } catch {
      // The caller may try again, and there are only three slots.
      try? tpm.flush(policy)
      throw error
    }
  }

  /// Whether whoever held the session afterwards would gain something. With no steps, the command makes its own proof.
  private static func bringsInProof(_ path: [PolicyStep]) -> Bool {
    path.isEmpty || path.contains { $0.provedIndex != nil || $0.isSigned }
  }

  private static let missingProof: EnclaveError = EnclaveError(.internalError, "A policy step has no proof at hand.")
}

extension TPM {
  func requirePCRs(_ indices: Set<Int>) throws -> PCRValues {
    let values = try readPCRs(indices.sorted())
    guard Set(values.indices) == indices else {
      throw EnclaveError(
        .policyNotMet, "The TPM does not keep those PCRs in a SHA-256 bank.", hint: "Turn that bank on in the firmware."
      )
    }
    return values
  }

  /// The error for a key whose PCRs no longer hold what it pinned, or nil if they do.
  func changedPCRs(_ pinned: PCRValues) throws -> EnclaveError? {
    let present = try readPCRs(pinned.indices)
    let changed = pinned.indices.filter { present.values[$0] != pinned.values[$0] }
    guard !changed.isEmpty else { return nil }
    return EnclaveError(
      .policyNotMet,
      "The key is bound to \(pinned.indices.asPCRs), and \(changed.asPCRs) changed since it was made.",
      cause: .pcrChanged, facts: EnclaveError.Facts(pcrs: changed),
      hint: "Boot with the firmware, settings and system that it was made under. Nothing else can open it.")
  }
}

extension PolicyStep {
  var provedIndex: NVArea? { if case .prove(let index) = self { index } else { nil } }

  var isSigned: Bool { if case .signed = self { true } else { false } }
}

extension Policy {
  func path(where isWanted: ([PolicyStep]) -> Bool) throws -> [PolicyStep] {
    guard let path = paths.first(where: isWanted) else {
      throw EnclaveError(.internalError, "A policy lacks the branch that was looked for.")
    }
    return path
  }
}
