internal import CEnclaveESAPI
import EnclaveCrypto
import EnclaveTPMStructures

// An answer outside a session has no checksum, and a bus can damage it. One that was believed could pin a key to a PCR
// value that never was, or have a living passcode cleared away as a dead one.
extension TPM {
  /// As `call`, for a question that changes nothing and whose answer nothing else checks. It asks until two answers in
  /// a row agree, which also allows for another program changing the facts meanwhile.
  func inquire<Value: Equatable & Sendable>(_ action: String, _ question: @escaping @Sendable (ESAPI) throws -> Value)
    throws -> Value
  {
    var last = try call(action, question)
    for _ in 0..<8 {
      let next = try call(action, question)
      if next == last { return next }
      last = next
    }
    throw Self.impossibleAnswer
  }
}

extension ESAPI {
  /// The Name that comes with a public area serves as its checksum. `area` is marshalled without its size.
  static func require(_ name: TPM2B_NAME?, toName area: some Collection<UInt8>, with algorithm: UInt16) throws {
    let digest = try HashAlgorithm(tpmIdentifier: algorithm)?.hash(Array(area)) ?? []
    guard try name?.content.starts(with: Wire.encode(algorithm) + digest) == true else { throw TPM.impossibleAnswer }
  }

  /// Throws if the TPM disagrees about a salted session's key or nonce, as it does once the answer that started the
  /// session was damaged. Every secret looks wrong in such a session. Asking proves none, and so costs no try.
  func requireIntact(_ session: Session, wasSecretSent: Bool = false) throws {
    let continueSession: UInt8 = 1
    try check(
      Esys_TRSess_SetAttributes(context, session.reference, Encryption.response.rawValue | continueSession, 0xFF))
    do {
      try check(Esys_GetRandom(context, session.reference, ESYS_TR_NONE, ESYS_TR_NONE, 1, nil))
    } catch let failure as Failure where failure.isWrongAuthValue {
      throw EnclaveError(
        .unavailable, "An answer from the TPM was damaged on its way, so the TPM refused what followed.",
        hint: wasSecretSent
          ? "Try again. If a passcode or password was sent, it has counted as a wrong guess."
          : "Try again. Nothing was proved in that session. If it persists, a device may be on the TPM's bus.")
    }
  }
}
