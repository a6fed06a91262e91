import EnclaveCoding
import EnclaveTPMDriver
import EnclaveTPMStructures
import Glibc

/// One thing that `diagnose` looked at.
package struct Finding: Sendable {
  package enum Severity: String, Sendable {
    case fine, warning, problem
  }

  package let subject: String
  package let severity: Severity
  package let message: String
  package var hint: String?
  package var code: EnclaveError.Code?
  package var cause: EnclaveError.Cause?
  package var facts: EnclaveError.Facts = EnclaveError.Facts()
}

extension Finding {
  package init(_ subject: String, _ error: EnclaveError, severity: Severity = .problem) {
    self.init(
      subject: subject, severity: severity, message: error.message, hint: error.hint,
      code: severity == .problem ? error.code : nil, cause: error.consequence ?? error.cause, facts: error.facts)
  }

  package init(_ subject: String, fine message: String) {
    self.init(subject: subject, severity: .fine, message: message)
  }

  package init(_ subject: String, warning message: String, cause: EnclaveError.Cause? = nil, hint: String?) {
    self.init(subject: subject, severity: .warning, message: message, hint: hint, cause: cause)
  }
}

extension Enclave.Blocking {
  /// Looks at the TPM, the passcode and the named keys, and then lets `stores` add their findings.
  package func diagnose(stores: (Diagnosis) throws -> Void = { _ in }) throws -> [Finding] {
    try Diagnosis(of: enclave, stores: stores).findings
  }
}

/// A check-up of the TPM and the home, to which each store adds what it keeps. It really loads every key, but never
/// prompts and never spends a try.
package final class Diagnosis {
  package let enclave: Enclave
  fileprivate var findings: [Finding] = []
  /// Nil if the TPM does not answer.
  private var status: Enclave.Status?
  private var triedParents: Set<StorageParent> = []

  fileprivate init(of enclave: Enclave, stores: (Diagnosis) throws -> Void) throws {
    self.enclave = enclave
    try checking("tpm") { status = try enclave.blocking.status() }
    if let status {
      findings += [tpmFinding(status)] + lockoutFindings(status)
      try checking("passcode") {
        findings += try passcodeFindings(status)
        if status.isPasscodeSet, let record = try PasscodeRecord.read(from: enclave) {
          try trySession(on: record.parent)
        }
      }
    }
    if status?.isPasscodeSet == true { try checking("boot") { try add(bootFinding()) } }
    try checking("login") {
      guard let login = try enclave.login() else { return }
      add(
        login.problem.map { Finding("login", $0.error, severity: .warning) }
          ?? Finding("login", fine: "It unlocks the home."))
    }
    findings += try homeFindings() + [presenceFinding()]
    try checking("home") {
      for entry in try enclave.keys.list() {
        let subject = "key \(entry.name)"
        try checking(subject) { try add(finding(for: entry.key.get(), subject)) }
        for key in (try? entry.key.get())?.generations.dropFirst() ?? [] {
          let earlier = "\(subject), earlier \(key.publicKey.thumbprint)"
          try checking(earlier) { try add(finding(for: key, earlier)) }
        }
      }
    }
    try stores(self)
    if let handle = status?.storageParent { try tryParentForNewKeys(at: handle) }
  }

  package func add(_ finding: Finding?) { if let finding { findings.append(finding) } }

  /// Notes a failure of `check` as a problem with `subject`, so that it stops no other check.
  package func checking(_ subject: String, _ check: () throws -> Void) throws {
    do { try check() } catch let error as EnclaveError { findings.append(Finding(subject, error)) }
  }

  /// Throws if the key cannot work. Nil if there is no TPM to ask, which has a finding of its own.
  package func finding(for key: EnclaveKey, _ subject: String) throws -> Finding? {
    guard let status else { return nil }
    try key.checkUsable(context: nil)
    try trySession(on: key.file.parent)
    return try keyFinding(key, subject, status)
  }

  /// A parent can load keys and still refuse to salt a session, without which no secret crosses the bus.
  private func trySession(on parent: StorageParent, severity: Finding.Severity = .problem) throws {
    guard triedParents.insert(parent).inserted else { return }
    let subject = Self.subject(ofParentAt: parent.handle)
    do {
      try enclave.withTPM { tpm in
        try parent.find(for: "the \(subject)", in: tpm, Credentials(nil)) { handle in
          try tpm.flush(tpm.startSession(saltedTo: handle))
        }
      }
      findings.append(Finding(subject, fine: "It starts a salted session."))
    } catch let error as EnclaveError where error.cause == .saltRefused {
      let hint = "No key under it can take a secret or decrypt. Keep it, since another system may depend on it."
      findings.append(Finding(subject, error.leading(hint: hint), severity: severity))
    } catch let error as EnclaveError {
      findings.append(Finding(subject, error))
    }
  }

  /// Nothing that was seen so far depends on it, so its refusal is only a warning.
  private func tryParentForNewKeys(at handle: UInt32) throws {
    guard !triedParents.contains(where: { $0.handle == handle }) else { return }
    try checking(Self.subject(ofParentAt: handle)) {
      for parent in try enclave.withTPM({ try StorageParent.read([handle], in: $0) }) {
        try trySession(on: parent, severity: .warning)
      }
    }
  }

  private static func subject(ofParentAt handle: UInt32) -> String { "parent 0x\(String(handle, radix: 16))" }

  private func tpmFinding(_ status: Enclave.Status) -> Finding {
    guard status.isSoftware else { return Finding("tpm", fine: "The TPM answers, and supports P-256.") }
    return Finding(
      "tpm", warning: "The TPM is software, so its keys are only as safe as its files.",
      hint: "Keep keys that matter in a hardware TPM.")
  }

  private func lockoutFindings(_ status: Enclave.Status) -> [Finding] {
    let tries = "\(status.triesLeft) of \(status.maximumTries) tries are left."
    var findings = [status.isLockedOut ? Finding("lockout", status.state.lockout()) : Finding("lockout", fine: tries)]
    if status.recoveryInterval == .zero {
      findings.append(
        Finding(
          "lockout", warning: "The TPM does not count wrong guesses, so a short passcode can be found.",
          cause: .guessesUncounted, hint: "Give it a recovery time."))
    }
    if !status.hasLockoutPassword {
      findings.append(
        Finding(
          "lockout",
          warning:
            "The lockout password is empty, so anyone who can open the TPM can guess without limit, or clear it.",
          cause: .noLockoutPassword, hint: "Set one."))
    }
    return findings
  }

  private func passcodeFindings(_ status: Enclave.Status) throws -> [Finding] {
    if let problem = status.passcodeProblem { return [Finding("passcode", problem)] }
    guard status.isPasscodeSet, let indices = try enclave.pinnedIndices() else {
      guard let key = try? enclave.keysWithUnrecordedPasscode().first else {
        return [Finding("passcode", fine: "None is set.")]
      }
      return [
        Finding(
          "passcode",
          warning: "The home has no record of a passcode, but the one that the key \(key) needs is in the TPM.",
          cause: .passcodeUnrecorded, hint: "Use that key once, which writes the record again."
        )
      ]
    }
    do {
      let lost = try enclave.withTPM { tpm in
        try PasscodeIndices.Token.allCases.filter { try tpm.oursOrFree(indices[$0]) == nil }
      }
      guard !lost.isEmpty else { return [Finding("passcode", fine: "It is set, and its indices are in the TPM.")] }
      return [
        Finding(
          "passcode", warning: "An index that unlocking needs is missing from the TPM.",
          cause: .indexMissing, hint: "The next unlock defines it again.")
      ]
    } catch let error as EnclaveError {
      return [Finding("passcode", error)]
    }
  }

  private func bootFinding() throws -> Finding? {
    guard let passcode = try PasscodeRecord.read(from: enclave)?.passcode,
      let approved = try enclave.withTPM({ try ApprovedBoot(under: passcode, in: $0) })
    else { return nil }
    do { _ = try approved.evidence() } catch let error as EnclaveError {
      return Finding("boot", error, severity: .warning)
    }
    return Finding("boot", fine: "It is the approved one, by \(approved.present.indices.asPCRs).")
  }

  private func presenceFinding() throws -> Finding {
    let status = try enclave.presenceStatus()
    if let problem = status.problem { return Finding("presence", problem, severity: .warning) }
    guard status.isInstalled else {
      return Finding("presence", fine: "No service is installed, so user presence means the passcode.")
    }
    let limits = [status.systemPromptProblem, status.biometryProblem].compactMap { $0?.message }
    return Finding("presence", fine: (["The service answers."] + limits).joined(separator: " "))
  }

  private func homeFindings() -> [Finding] {
    let folder = enclave.paths.keys
    var status = stat()
    guard stat(folder, &status) == 0, status.st_mode & 0o077 != 0 else { return [] }
    return [
      Finding(
        "home",
        warning: "Other users can reach \(folder.printable), and a key that needs nothing works for whoever reads it.",
        hint: "Run `chmod 700` on that folder.")
    ]
  }

  private func keyFinding(_ key: EnclaveKey, _ subject: String, _ status: Enclave.Status) throws -> Finding {
    do {
      if key.hasPresenceBranch { try key.requireBinding(from: PresenceConnection.open(enclave)) }
    } catch let error as EnclaveError where key.accessControl.rules.user.takesEither {
      return Finding(subject, error.prefixed("Only the passcode opens it now."), severity: .warning)
    }
    if key.usesEarlierPasscode {
      return Finding(
        subject, warning: "It loads, but needs an earlier passcode than this home's.",
        hint: "Changing or removing this home's passcode does not touch it.")
    }
    let isBarred =
      status.isLockedOut
      && (key.needsPassword || key.accessControl.rules.user.demandsPasscode
        || (key.accessControl.rules.user == .presence && !key.hasPresenceBranch))
    guard isBarred else { return Finding(subject, fine: "It loads, and what it depends on is in place.") }
    return Finding(
      subject, warning: "It loads, but the lockout bars it.", hint: "It works again when the lockout ends.")
  }
}

extension EnclaveKey {
  /// Whether the key works with no secret, approval or unlock, so that a check may really use it.
  package var needsNobody: Bool { !accessControl.rules.dependsOnPasscode && !needsPassword && !hasPresenceBranch }

  /// Throws if no credential could make this key work. It needs none itself, and spends no try.
  package func checkUsable(context: AuthenticationContext?) throws {
    let credentials = Credentials(context)
    try enclave.withTPM(credentials) { tpm in
      _ = try load(into: tpm, lookingFirst: true, credentials)
      if try file.guards.passcode?.isAlive(in: tpm) == false { throw passcodeIsGone }
      if let changed = try file.guards.pcrs.flatMap(tpm.changedPCRs) { throw changed }
      _ = try bootEvidence(in: tpm)
    }
  }

  /// Throws if the key takes a fingerprint alone, and none could ever open it. A service that is only down passes.
  package func checkApprovable() throws {
    guard hasPresenceBranch, !accessControl.rules.user.takesEither else { return }
    do {
      try requireBinding(from: PresenceConnection.open(enclave))
    } catch let error as EnclaveError where error.code != .policyNotMet {}
  }

  /// Whether the key's passcode is known to have been removed from the key's own TPM. An unreachable TPM tells nothing.
  package func hasLostPasscode() throws -> Bool {
    guard let record = passcodeRecord else { return false }
    do {
      return try enclave.withTPM { try !record.passcode.isAlive(in: $0) && record.belongs(to: $0) }
    } catch is EnclaveError {
      return false
    }
  }
}
