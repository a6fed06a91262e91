import EnclaveTPMDriver
import EnclaveTPMStructures

extension Enclave {
  /// `label` is how a prompt refers to the key, in mid-sentence. With `inherited`, the new key has that key's password.
  func makeKey(
    named name: String?, label: String? = nil, accessControl: AccessControl, usage: KeyUsage,
    passwordOf inherited: EnclaveKey? = nil, context: AuthenticationContext?
  )
    throws -> KeyFile
  {
    let (rules, credentials) = (accessControl.rules, Credentials(context))
    _ = try usage.attributes()
    if let agent { return try agent.makeKey(accessControl: accessControl, usage: usage, context: context) }
    let presence = try presenceToPin(rules.user)
    let passwordSalt = try inherited?.file.guards.passwordSalt ?? (rules.hasPassword ? randomBytes(count: 32) : nil)
    let demand =
      try inherited.flatMap { try AuthorizationPlan($0, credentials).passwordDemand }
      ?? passwordSalt.map { Self.newPassword(for: name, label: label, salt: $0) }
    return try withTPM(credentials) { tpm in
      let guards = try guardsToPin(accessControl, presence: presence, passwordSalt: passwordSalt, in: tpm, credentials)
      let password = try demand.map(credentials.answer)
      return try StorageParent.withDefault(for: self, in: tpm, credentials) { parent in
        let reference = try parent.reference(in: tpm)
        let blob = try Prover(tpm, saltingTo: reference).proving(.empty, isLastUse: true) {
          try tpm.create(
            guards.publicArea(usage: usage), authValue: password?.unprovenValue ?? .empty, under: reference, in: $0)
        }
        // Nobody should start encrypting to a key that would not load.
        _ = try tpm.load(blob, under: reference)
        if let password { context?.remember(password, as: Demand.Slot(kind: .password, owner: blob.publicArea.name)) }
        return try KeyFile(blob: blob, parent: parent, origin: tpm.keyOrigin(), guards: guards)
      }
    }
  }

  /// Of keys that all have the same rules, the first that pins just what a new one would.
  package func firstCurrent(among keys: [EnclaveKey], context: AuthenticationContext?) throws -> EnclaveKey? {
    guard let rules = keys.first?.accessControl.rules, rules != KeyRules() else { return keys.first }
    let (presence, credentials) = (try presenceToPin(rules.user), Credentials(context))
    let (passcode, pcrs) = try withTPM(credentials) { tpm in
      (rules.dependsOnPasscode ? try passcodeToPin(in: tpm, credentials) : nil, try pcrsToPin(rules.pcrs, in: tpm))
    }
    return keys.first {
      ($0.file.guards.passcode, $0.file.guards.presence, $0.file.guards.pcrs) == (passcode, presence, pcrs)
    }
  }

  /// Puts a known private key into the TPM, for `EnclaveTesting` alone.
  package func importKey(_ known: SoftwareP256Key, name: String?, usage: KeyUsage = .all) throws -> EnclaveKey {
    let area = try PublicArea.p256(attributes: [.userWithAuth, .noDA, usage.attributes()], point: known.publicKey)
    let file = try withTPM { tpm in
      try StorageParent.withDefault(for: self, in: tpm, Credentials(nil)) { parent in
        let blob = try tpm.importInClear(known.scalar, as: area, under: parent.reference(in: tpm))
        return try KeyFile(blob: blob, parent: parent, origin: tpm.keyOrigin().union(.adopted), guards: KeyGuards())
      }
    }
    return try name.map { try keys.add(file, as: $0) } ?? EnclaveKey(file: file, name: nil, enclave: self)
  }

  func guardsToPin(
    _ accessControl: AccessControl, presence: PresenceBinding?, passwordSalt: [UInt8]?, in tpm: TPM,
    _ credentials: Credentials
  ) throws -> KeyGuards {
    let rules = accessControl.rules
    let passcode = rules.dependsOnPasscode ? try passcodeToPin(in: tpm, credentials) : nil
    if rules.boot == .approved, let passcode, try ApprovedBoot(under: passcode, in: tpm) == nil {
      throw ApprovedBoot.none
    }
    if case .signed(let signer) = rules.boot {
      do { try tpm.tryLoading(signer.area) } catch let error as EnclaveError where error.blamesParameter {
        throw EnclaveError(
          .policyNotMet, "This TPM cannot check that boot key's signatures.", hint: "Use P-256, or RSA of 2048 bits.",
          tpmCode: error.tpmCode)
      }
    }
    return try KeyGuards(
      accessControl, passcode: passcode, presence: presence, pcrs: pcrsToPin(rules.pcrs, in: tpm),
      passwordSalt: passwordSalt)
  }

  private func passcodeToPin(in tpm: TPM, _ credentials: Credentials) throws -> Passcode {
    guard let record = try livePasscode(in: tpm, credentials) else {
      throw EnclaveError(
        .policyNotMet, "That access control rests on the passcode, and this home has none.", cause: .noPasscode,
        hint: Passcode.notSet.hint)
    }
    // This puts it back if it was evicted, so that the new key is made under it.
    _ = try record.saltKey(in: tpm, credentials)
    return record.passcode
  }

  private func pcrsToPin(_ indices: Set<Int>, in tpm: TPM) throws -> PCRValues? {
    indices.isEmpty ? nil : try tpm.requirePCRs(indices)
  }

  static func newPassword(for name: String?, label: String?, salt: [UInt8]) -> Demand {
    let label = label ?? "the new key" + (name.map { " \"\($0)\"" } ?? "")
    return Demand(
      slot: Demand.Slot(kind: .password, owner: salt, isNew: true),
      message: "A password is needed for \(label). It can never be changed.",
      cause: .needsNewPassword, keyName: name, salt: salt)
  }
}

extension Enclave.Blocking {
  /// Makes a key that is part of something else, which messages then name in its place.
  package func createKey(
    for label: String, accessControl: AccessControl, usage: KeyUsage = .all, context: AuthenticationContext?
  ) throws
    -> EnclaveKey
  {
    let file = try enclave.makeKey(
      named: nil, label: label, accessControl: accessControl, usage: usage, context: context)
    return EnclaveKey(file: file, name: nil, enclave: enclave, owner: label)
  }
}

extension TPM {
  func keyOrigin() throws -> KeyFile.Origin { try identity().isSoftware ? .softwareTPM : [] }
}
