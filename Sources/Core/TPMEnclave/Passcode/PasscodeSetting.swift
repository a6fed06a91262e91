import EnclaveSystem
import EnclaveTPMDriver
import EnclaveTPMStructures
import Glibc

extension Enclave.Blocking {
  /// Sets the home's passcode, which all its keys share, and leaves the home unlocked for 15 minutes.
  public func setPasscode(context: AuthenticationContext? = nil) throws {
    let (credentials, salt) = (Credentials(context), try randomBytes(count: 32))
    let demand = Demand(
      slot: Demand.Slot(kind: .passcode, owner: salt, isNew: true),
      message: "Choose a passcode. If it is forgotten, the keys that need it are lost.",
      cause: .needsNewPasscode, salt: salt)
    try enclave.withTPM(credentials) { tpm in
      try enclave.withHomeLocked {
        guard try PasscodeRecord.settled(in: enclave, tpm, credentials) == nil else {
          throw EnclaveError(
            .alreadyExists, "This home has a passcode already.", cause: .passcodeExists, hint: "Change it instead.")
        }
        try tpm.requireNoLockout()
        let answer = try credentials.answer(demand)
        let unlocker = try enclave.createPasscode(answer, salt: salt, in: tpm, credentials)
        try after("The passcode is set, but the home is still locked.") {
          try unlocker.unlock(for: Unlocker.defaultDuration, with: answer)
        }
      }
    }
  }

  /// Changes the passcode of every key at once, copies included. It always asks for the present one.
  public func changePasscode(context: AuthenticationContext? = nil) throws {
    let credentials = Credentials(context)
    try enclave.withUnlocker(credentials) { unlocker in
      let (passcode, prover) = (unlocker.passcode, unlocker.prover)
      var present = passcode.demand("Changing the passcode takes the present one.")
      present.isFresh = true
      let old = try credentials.answer(present)
      // Checked first, so that nobody chooses a new passcode in vain.
      try unlocker.withPasscode(old) { authValue in
        try prover.proving(authValue) { try prover.tpm.testAuthValue(of: passcode.indices.passcode, $0) }
      }
      let new = try credentials.answer(
        Demand(
          slot: Demand.Slot(kind: .passcode, owner: passcode.salt, isNew: true), message: "Choose the new passcode.",
          cause: .needsChangedPasscode, salt: passcode.salt, replacesOld: true))
      try unlocker.tokens.whileLocked {
        // Dropped first, so that the next entry of the passcode renews it even if this run is cut off.
        try unlocker.tokens.remove(.firstUnlock)
        // An agent that went on with the old passcode would spend a try.
        try ReuseMark(in: enclave).remove()
        try unlocker.change(from: old, to: new)
        credentials.replace(present.slot, with: new)
        try after("The passcode is changed, but what the old one unlocked was not revoked.") {
          try unlocker.rotateTokens(with: new)
        }
      }
    }
  }

  /// Removes the passcode, which need not be known. Every key that depends on it is lost for good.
  @discardableResult
  public func removePasscode(context: AuthenticationContext? = nil) throws -> Bool {
    let credentials = Credentials(context)
    return try enclave.withTPM(credentials) { tpm in
      try enclave.withHomeLocked {
        guard let record = try PasscodeRecord.read(from: enclave) else {
          throw EnclaveError(.notFound, "This home has no passcode to remove.")
        }
        // The keys cannot be brought back, so whatever can be seen to fail must fail first.
        try systemCall("change the folder \(enclave.paths.store)") { access(enclave.paths.store, W_OK) }
        let wasHere = try record.belongs(to: tpm)
        do {
          try record.destroy(in: enclave, tpm, credentials)
        } catch let error as EnclaveError where wasHere && credentials.need(behind: error) == nil {
          throw Self.unfinishedRemoval(error, isAlive: try? record.passcode.isAlive(in: tpm))
        }
        return wasHere
      }
    }
  }

  /// `isAlive` is nil where the TPM no longer answers.
  private static func unfinishedRemoval(_ error: EnclaveError, isAlive: Bool?) -> EnclaveError {
    switch isAlive {
    case true?: error
    case false?: error.prefixed("The passcode has been removed, and its keys are destroyed, but its record is left.")
    case nil: error.prefixed("The passcode may have been removed, and its keys destroyed.")
    }
  }

  /// Runs the steps that follow a change which cannot be taken back, so that their failure never reads as its failure.
  private func after(_ change: String, _ steps: () throws -> Void) throws {
    do {
      try steps()
    } catch let error as EnclaveError {
      // With a cause of its own, a missing answer does not start the change again.
      throw EnclaveError(
        error.code, "\(change) \(error.message)", cause: .unlockFailed, hint: "Unlock the home.", tpmCode: error.tpmCode
      )
    }
  }
}

extension Enclave {
  fileprivate func createPasscode(_ answer: Answer, salt: [UInt8], in tpm: TPM, _ credentials: Credentials) throws
    -> Unlocker
  {
    // The record is for good, so its parent must be seen to salt a session first.
    let (parent, prover) = try StorageParent.withDefault(for: self, in: tpm, credentials) { parent in
      let prover = Prover(tpm, saltingTo: try parent.reference(in: tpm))
      _ = try prover.session()
      return (parent, prover)
    }
    let signer = try SoftwareP256Key()
    let writing = try PasscodeIndices.writePolicy(signer: signer.publicKey)
    let indices = try PasscodeIndices(handles: freeHandles(in: tpm), writeBranch: writing.digest)
    let record = PasscodeRecord(passcode: Passcode(indices: indices, salt: salt), parent: parent)
    let approver: Prover.Approver = { nonce, reference in
      let approval = try Approval(nonce: nonce, commandDigest: [], reference: reference)
      return (approval, try signer.signature(forDigest: approval.digest()))
    }
    do {
      try tpm.asOwner(to: "make room for the passcode", credentials) { owner in
        try record.write(to: self)
        for index in indices.all {
          let secret = index == indices.passcode ? answer.unprovenValue : try .randomAuthValue()
          try tpm.define(index, authValue: secret, owner: owner, cover: prover.session())
        }
        try tpm.end(owner)
      }
      try tpm.guessing(answer, at: .passcode(in: self)) { authValue in
        let path = try PasscodeIndices.passcodePolicy(writing: writing).path { $0.contains(.unwritten) }
        try prover.satisfying(path, approver: approver) { session in
          let authorization = session.authorization(proving: authValue, isLastUse: true)
          try tpm.write(writing.digest, to: indices.passcode.unwritten(), authorization)
        }
      }
    } catch {
      // If this fails too, the record stays, and the next command does it.
      _ = try? PasscodeRecord.settled(in: self, tpm, credentials)
      throw error
    }
    return Unlocker(record.passcode, in: self, prover, credentials)
  }

  private func freeHandles(in tpm: TPM) throws -> [UInt32] {
    let taken = try tpm.handles(.nvIndex)
    var handles: Set<UInt32> = []
    while handles.count < 3 {
      if case let handle = UInt32.random(in: PasscodeIndices.validHandles), !taken.contains(handle) {
        handles.insert(handle)
      }
    }
    return Array(handles)
  }
}

extension Unlocker {
  fileprivate func change(from old: Answer, to new: Answer) throws {
    let (tpm, index) = (prover.tpm, passcode.indices.passcode)
    try prover.satisfying(passcode.indices.passcodePolicy().path { $0.contains(.command(.nvChangeAuth)) }) { session in
      do {
        try withPasscode(old) { old in
          let authorization = session.authorization(proving: old, isLastUse: true)
          try tpm.changeAuthValue(of: index, to: new.unprovenValue, authorization, cover: prover.session())
        }
      } catch let error as EnclaveError where error.response == nil && [.unavailable, .timedOut].contains(error.code) {
        throw error.leading(hint: "The change may have gone through. Keep both passcodes until one has worked.")
      }
    }
  }

  /// Revokes both tokens, and leaves the home as locked or unlocked as it was.
  fileprivate func rotateTokens(with answer: Answer) throws {
    let remaining = try holdsWorking(.unlocked) ? tokens.remaining(.unlocked) : nil
    // If this is cut off, no revoked token is left to pass for a working one, and the next passcode makes a new one.
    for token in Token.allCases { try tokens.remove(token) }
    let unlocked = try renew(.unlocked, with: answer)
    if let remaining { try tokens.put(unlocked, as: .unlocked, for: remaining) }
    try tokens.put(renew(.firstUnlock, with: answer), as: .firstUnlock, for: nil)
  }
}
