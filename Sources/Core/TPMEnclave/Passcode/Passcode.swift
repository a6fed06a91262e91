import EnclaveCoding
import EnclaveTPMDriver
import EnclaveTPMStructures

/// Everything public about one passcode. It never changes, and every key that depends on it has a copy.
struct Passcode: Hashable, Sendable {
  let indices: PasscodeIndices
  let salt: [UInt8]

  var encoded: [UInt8] { indices.encoded + salt }

  static let notSet: EnclaveError = EnclaveError(
    .policyNotMet, "This home has no passcode.", cause: .noPasscode, hint: "Set one first.")

  func demand(_ message: String, cause: EnclaveError.Cause = .needsPasscode) -> Demand {
    Demand(slot: Demand.Slot(kind: .passcode, owner: salt), message: message, cause: cause, salt: salt)
  }

  /// Whether the passcode's index is in the TPM. Sending a passcode to any other index would cost a try.
  func isAlive(in tpm: TPM) throws -> Bool { try tpm.readIndex(at: indices.passcode.handle) == indices.passcode }
}

extension Passcode {
  init(decoding bytes: [UInt8]) throws {
    guard bytes.count == 76 else { throw Fields.malformed }
    self.init(indices: try PasscodeIndices(decoding: Array(bytes[..<44])), salt: Array(bytes[44...]))
  }
}

extension TPM {
  /// `area` as it now is, written or not, or nil if its handle is free or holds someone else's index.
  func present(_ area: NVArea) throws -> NVArea? {
    try readIndex(at: area.handle).flatMap { try $0.unwritten() == area.unwritten() ? $0 : nil }
  }

  /// As `present`, but someone else's index is an error. We never remove one.
  func oursOrFree(_ area: NVArea) throws -> NVArea? {
    let found = try readIndex(at: area.handle)
    guard let found, try found.unwritten() != area.unwritten() else { return found }
    let handle = "0x" + String(area.handle, radix: 16)
    throw EnclaveError(
      .policyNotMet, "The TPM's index \(handle), which unlocking needs, has been replaced by another.",
      hint: "If nothing else needs it, remove it with `tpm2_nvundefine \(handle)`, then unlock again.")
  }
}
