import EnclaveSystem
import EnclaveTPMDriver
import EnclaveTPMStructures

extension Enclave {
  /// The state of the TPM and of the home's passcode.
  public struct Status: Sendable {
    let identity: TPMIdentity
    let state: TPMState
    /// The handle of the parent that new keys would get, if one is stored already.
    package let storageParent: UInt32?
    /// Whether the home has a passcode in this TPM.
    public fileprivate(set) var isPasscodeSet: Bool = false
    /// Whether `afterFirstUnlock` keys would work without a prompt.
    public fileprivate(set) var wasUnlockedSinceBoot: Bool = false
    package fileprivate(set) var unlockRemaining: Duration?
    /// Whether the home is not known to be locked: the TPM has an unlock token that is not this user's, an earlier or
    /// unrecorded passcode is unlocked, or there is a `lockProblem`.
    package fileprivate(set) var isLockInDoubt: Bool = false
    /// Why this process cannot see an unlock by the user's others.
    package fileprivate(set) var lockProblem: EnclaveError?
    /// Why the home's record of a passcode is of no use here.
    package fileprivate(set) var passcodeProblem: EnclaveError?

    /// The maker's short name, such as `IFX` or `AMD`.
    public var manufacturer: String { identity.manufacturer }
    /// The maker's version of its firmware.
    package var firmwareVersion: String { identity.firmwareVersion }
    /// Whether the TPM is a program and not a chip, as a cloud's virtual TPM is.
    public var isSoftware: Bool { identity.isSoftware }
    /// Whether it is a cloud's or a hypervisor's.
    package var isVirtual: Bool { identity.isVirtual }
    /// Whether an owner password is set, which the first key and the passcode then need.
    public var hasOwnerPassword: Bool { state.hasOwnerPassword }
    /// Whether a lockout password is set. Without one, anyone who can open the TPM can reset its count of guesses.
    public var hasLockoutPassword: Bool { state.hasLockoutPassword }
    /// Whether the TPM refuses all passcodes and passwords for now.
    public var isLockedOut: Bool { state.isLockedOut }
    /// How many wrong guesses the whole TPM will still take.
    public var triesLeft: Int { state.triesLeft }
    /// Whether `whenUnlocked` keys would work without a prompt.
    public var isUnlocked: Bool { unlockRemaining != nil }
    package var maximumTries: Int { state.maximumTries }
    package var recoveryInterval: Duration { state.recoveryInterval }
  }

  /// Asks the TPM, and spends no try. Throws if it cannot hold P-256 keys.
  public func status() async throws -> Status {
    try await BlockingPool.run { try blocking.status() }
  }

  /// Whether a TPM answers and can hold our keys.
  var isUsable: Bool {
    if agent != nil { return (try? keys.list()) != nil }
    return (try? withTPM { try $0.requireP256() }) != nil
  }

  fileprivate func describePasscode(in status: inout Status, _ tpm: TPM) throws {
    let nobody = Credentials(nil)
    guard let record = try livePasscode(in: tpm, nobody) else { return }
    status.isPasscodeSet = true
    let unlocker = try Unlocker(record, in: self, tpm, nobody)
    status.wasUnlockedSinceBoot = try unlocker.holdsWorking(.firstUnlock)
    let standing = try unlocker.standing(of: .unlocked)
    status.unlockRemaining = standing == .inForce ? try unlocker.tokens.remaining(.unlocked) : nil
    status.isLockInDoubt = standing == .replaced
  }

  /// Whether a passcode is unlocked that `describePasscode` did not see. One that cannot be checked may be.
  fileprivate func hasOtherUnlock(than status: Status, _ tpm: TPM) -> Bool {
    knownPasscodes().dropFirst(status.isPasscodeSet && status.passcodeProblem == nil ? 1 : 0).contains { record in
      guard (try? TokenStore(record.passcode, in: self).mayBeUnlocked) == true else { return false }
      do {
        return try record.passcode.isAlive(in: tpm)
          && Unlocker(record, in: self, tpm, Credentials(nil)).standing(of: .unlocked) != .void
      } catch {
        return true
      }
    }
  }
}

extension Enclave.Blocking {
  /// Asks the TPM, and spends no try. Throws if it cannot hold P-256 keys.
  public func status() throws -> Enclave.Status {
    try enclave.withTPM { tpm in
      try tpm.requireP256()
      var status = Enclave.Status(
        identity: try tpm.identity(), state: try tpm.state(),
        storageParent: try StorageParent.candidates(
          among: tpm.handles(.persistent), in: tpm, recorded: (try? PasscodeRecord.read(from: enclave))?.parent
        ).first?.handle)
      do {
        try enclave.describePasscode(in: &status, tpm)
      } catch let error as EnclaveError where ![.unavailable, .timedOut].contains(error.code) {
        status.passcodeProblem = error
      }
      if enclave.hasOtherUnlock(than: status, tpm) { status.isLockInDoubt = true }
      if status.isPasscodeSet, !status.isUnlocked, let blindSpot = enclave.volatileStore.blindSpot {
        status.isLockInDoubt = true
        status.lockProblem = blindSpot
      }
      return status
    }
  }
}

extension TPM {
  func requireP256() throws {
    guard try supportsP256() else {
      throw EnclaveError(
        .unavailable, "The TPM at \(address) does not support the P-256 curve.",
        hint: "A firmware update may add it. Otherwise use another machine.")
    }
  }
}
