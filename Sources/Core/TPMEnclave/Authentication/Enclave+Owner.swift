import EnclaveAgentProtocol
import EnclaveCrypto
import EnclaveSystem
import EnclaveTPMDriver
import EnclaveTPMStructures

// Authenticating the user for no key in particular, as `LAContext.evaluatePolicy` does.
extension Enclave.Blocking {
  /// Asks for a finger, or else for the system's prompt or the passcode. For its reuse time, `context` then serves the
  /// keys that such an answer opens. A locked home takes the passcode, and is unlocked by it.
  package func authenticateOwner(byFingerAlone: Bool, context: AuthenticationContext) throws {
    if let agent = enclave.agent {
      var request = AgentMessage(.authenticate)
      request.put(.byFingerAlone, flag: byFingerAlone)
      _ = try agent.exchange(request, context: context, mayReuse: true)
      return
    }
    let credentials = Credentials(context)
    let (demand, isUnlocked) = try enclave.withUnlocker(credentials) {
      ($0.passcode.demand("Showing that it is you takes the passcode."), try $0.holdsWorking(.unlocked))
    }
    if byFingerAlone {
      guard try !context.ask(toApproveEveryKeyBy: .biometryCurrentSet, in: enclave) else { return }
      throw EnclaveError(
        .authenticationRequired, "That takes a fingerprint, and prompts are turned off.", cause: .needsPresence)
    }
    let answer = try context.answerAtHand(demand)
    if isUnlocked, answer == nil, try approvedBySystem(context) { return }
    if !isUnlocked, answer?.wasTyped != false { return try unlock(context: context) }
    try enclave.withUnlocker(credentials) { unlocker in
      let (answer, prover) = (try credentials.answer(demand), unlocker.prover)
      try unlocker.withPasscode(answer) { authValue in
        try prover.proving(authValue) { try prover.tpm.testAuthValue(of: unlocker.passcode.indices.passcode, $0) }
      }
      // So that it does not undo a later lock.
      answer.hasSeenHomeOpen = true
    }
  }

  /// False if the system's prompt cannot be shown.
  private func approvedBySystem(_ context: AuthenticationContext) throws -> Bool {
    do {
      return try context.ask(toApproveEveryKeyBy: .presence, in: enclave)
    } catch let error as EnclaveError where !error.isUsersAnswer {
      return false
    }
  }
}

extension Enclave {
  /// Throws if the home has lost its record of a passcode that is still in the TPM. `others` are further keys of its.
  package func requireNoUnrecordedPasscode(among others: [EnclaveKey]) throws {
    let pinned = (others + keysOfRememberedVaults()).compactMap(\.file.guards.passcode)
    // Unlike `knownPasscodes`, this fails if the folder cannot be read.
    _ = try keys.list()
    let passcodes = Set(pinned + knownPasscodes().map(\.passcode))
    guard !passcodes.isEmpty, try withTPM({ tpm in try passcodes.contains { try $0.isAlive(in: tpm) } }) else { return }
    throw EnclaveError(
      .policyNotMet, "The home has no record of a passcode, but one that its keys or secrets need is in the TPM.",
      cause: .passcodeUnrecorded, hint: "Use one of those with the passcode, which writes the record again.")
  }

  /// Each such file has a key's file inside it.
  private func keysOfRememberedVaults() -> [EnclaveKey] {
    ((try? Files.list(paths.rememberedVaults)) ?? []).compactMap { name in
      try? key(dataRepresentation: Files.readStored("\(paths.rememberedVaults)/\(name)", limit: KeyFile.maximumLength))
    }
  }
}

extension AccessControl {
  package var asksUser: Bool { rules.user != .none }
  /// Whether the passcode cannot stand in for the service's approval.
  package var takesFinger: Bool { rules.user.factor != nil && !rules.user.takesEither }
}

extension EnclaveKey {
  /// Whether each use asks for a secret or an approval.
  package var needsPerson: Bool { accessControl.asksUser || needsPassword }

  /// Stands for the unlock under which this key works now, and changes with any lock, timer or change of the passcode.
  /// It is empty for a key that needs no unlock, and nil while there is none. This needs no TPM.
  package func unlockStamp() throws -> SecretBytes? {
    guard let token = accessControl.rules.availability.token, let passcode = file.guards.passcode else { return .empty }
    return try TokenStore(passcode, in: enclave)[token].map(HashAlgorithm.sha256.hash(secret:))
  }
}
