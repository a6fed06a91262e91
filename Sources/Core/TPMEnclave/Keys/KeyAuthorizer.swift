import EnclaveTPMDriver
import EnclaveTPMStructures

/// Authorizes a loaded key's commands, unlocking the home on the way if it has to.
final class KeyAuthorizer {
  private typealias Token = PasscodeIndices.Token

  /// The TPM did not take a token: the home was locked, unlocked again or rebooted since it was stored.
  private struct StaleToken: Error {
    let token: Token
    let value: SecretBytes
  }

  private static let attempts: Int = 8

  private let plan: AuthorizationPlan
  private let prover: Prover
  private let credentials: Credentials
  private let unlocker: Unlocker?
  private var isPasscodeKnownAlive: Bool = false
  private var isSettled: Bool = false
  /// Tokens for this connection alone: where the passcode is not the home's, or nobody agreed to unlock the home.
  private var unstored: [Token: SecretBytes] = [:]
  private var key: EnclaveKey { plan.key }
  private var tpm: TPM { prover.tpm }

  init(_ plan: AuthorizationPlan, _ prover: Prover, _ credentials: Credentials) {
    self.plan = plan
    self.prover = prover
    self.credentials = credentials
    unlocker = plan.passcode.map { Unlocker($0, in: plan.key.enclave, prover, credentials) }
  }

  func authorize<Value>(_ use: KeyCommand, isLastUse: Bool, _ command: (Authorization) throws -> Value) throws
    -> Value
  {
    guard let path = plan.path else {
      return try withPassword(plan.passwordDemand.map(credentials.answer)) { password in
        if case .sign = use, password.isEmpty { return try command(.empty) }
        return try prover.proving(password, isLastUse: isLastUse, command)
      }
    }
    for _ in 0..<Self.attempts {
      do {
        return try attempt(use, by: path, isLastUse: isLastUse, command)
      } catch let stale as StaleToken {
        unstored[stale.token] = nil
        // A damaged answer leads to such refusals too, and must not lock the home.
        if try unlocker?.holdsWorking(stale.token) == false {
          try unlocker?.tokens.discard(stale.token, ifStill: stale.value)
        }
      } catch let error as EnclaveError where error.response == .pcrChanged {
        // Some PCR, maybe not one of the key's, was extended in mid-session.
      } catch let error as EnclaveError where error.response == .badSignature {
        throw EnclaveError(
          .policyNotMet, "The TPM does not take the presence service's approval for \(key.label).",
          cause: .presenceFault, hint: "The enrolled prints may have just changed.", tpmCode: error.tpmCode)
      }
    }
    throw EnclaveError(.unavailable, "The TPM's state kept changing while \(key.label) was in use.", hint: "Try again.")
  }

  /// Authorizes TPM2_Certify, which takes the key's password if it has one, and nothing else.
  func authorizeCertification<Value>(_ command: (Authorization) throws -> Value) throws -> Value {
    let password = try plan.passwordDemand.map(credentials.answer)
    guard let path = key.policy?.paths.first(where: { $0.contains(.command(.certify)) }) else {
      return try withPassword(password) { $0.isEmpty ? try command(.empty) : try prover.proving($0, command) }
    }
    return try prover.satisfying(path) { session in
      try withPassword(password) { try command(session.authorization(proving: $0, isLastUse: true)) }
    }
  }

  private func attempt<Value>(
    _ use: KeyCommand, by path: [PolicyStep], isLastUse: Bool, _ command: (Authorization) throws -> Value
  ) throws
    -> Value
  {
    let tokens = try plan.tokens.map { (token: $0, value: try heldOrNew($0)) }
    let passcode = plan.provesPasscode ? try unlocker.map { try answer(for: $0, toGet: nil) } : nil
    let password = try plan.passwordDemand.map(credentials.answer)
    let secret: Prover.Secret = { [unlocker] index, commands in
      guard let held = tokens.first(where: { unlocker?.passcode.indices[$0.token] == index }) else {
        if let passcode { try unlocker?.withPasscode(passcode, commands) }
        return
      }
      do { try commands(held.value) } catch let error as EnclaveError {
        guard let response = error.response, response.blamesRequest || [.indexUnwritten, .lockout].contains(response)
        else { throw error }
        throw StaleToken(token: held.token, value: held.value)
      }
    }
    let grant = plan.needsApproval ? try credentials.grant(covering: use, for: key) : nil
    let approver: Prover.Approver = { nonce, reference in
      guard let signed = try grant?.approve(use, nonce: nonce, reference: reference) else {
        throw ApprovalNeeded(command: use)
      }
      return signed
    }
    let value = try prover.satisfying(path, secret: secret, approver: approver, isLastUse: isLastUse) { session in
      try withPassword(password) { try command(session.authorization(proving: $0, isLastUse: true)) }
    }
    if plan.tokens.contains(.unlocked), unstored[.unlocked] == nil {
      credentials.hasSeenHomeOpen = true
      passcode?.hasSeenHomeOpen = true
    }
    settle(after: passcode)
    return value
  }

  private func withPassword<Value>(_ answer: Answer?, _ command: (SecretBytes) throws -> Value) throws -> Value {
    guard let answer else { return try command(.empty) }
    return try tpm.guessing(answer, at: .password(of: key)) { password in
      // Other tools use a password's own bytes, and hash one that is too long for the TPM.
      let hash = key.blob.publicArea.nameAlgorithm
      guard password.count > hash.digestLength else { return try command(password) }
      var digest = try password.withUnsafeBytes { try hash.hash($0) }
      defer { digest.withUnsafeMutableBytes(SecretBytes.wipe) }
      return try command(SecretBytes(digest))
    }
  }

  private func answer(for unlocker: Unlocker, toGet token: Token?) throws -> Answer {
    guard try isPasscodeKnownAlive || unlocker.passcode.isAlive(in: tpm) else { throw key.passcodeIsGone }
    isPasscodeKnownAlive = true
    return try credentials.answer(plan.passcodeDemand(unlocker.passcode, toGet: token))
  }

  /// The token that is held, read afresh each time so that the timer ends a batch too, or else a new one.
  private func heldOrNew(_ token: Token) throws -> SecretBytes {
    guard let unlocker else { throw Passcode.notSet }
    if let held = try unstored[token] ?? unlocker.tokens[token] { return held }
    return try unlocker.tokens.whileLocked {
      if let storedMeanwhile = try unlocker.tokens[token] { return storedMeanwhile }
      let answer = try answer(for: unlocker, toGet: token)
      let value = try unlocker.renew(token, with: answer)
      adoptPasscode()
      guard key.passcodeStanding == .home, answer.mayUnlockHome, answer.wasTyped || !credentials.hasSeenHomeOpen else {
        if token == .firstUnlock {
          try unlocker.tokens.put(value, as: token, for: nil)
        } else {
          unstored[token] = value
        }
        return value
      }
      try unlocker.tokens.put(value, as: token, for: token == .unlocked ? Unlocker.defaultDuration : nil)
      answer.hasSeenHomeOpen = true
      // This key does not need the other token, so trouble with that one must not stop it.
      if token == .unlocked {
        try? unlocker.ensureFirstUnlock(with: answer)
      } else if (try? unlocker.holdsWorking(.unlocked)) == false {
        try? unlocker.tokens.put(unlocker.renew(.unlocked, with: answer), as: .unlocked, for: Unlocker.defaultDuration)
      }
      return value
    }
  }

  /// What follows from a passcode having worked. The operation has succeeded, so none of this may fail it.
  private func settle(after passcode: Answer?) {
    guard let unlocker, !isSettled else { return }
    isSettled = true
    adoptPasscode()
    guard let passcode, (try? unlocker.tokens[.firstUnlock]) == nil else { return }
    try? unlocker.tokens.whileLocked { try unlocker.ensureFirstUnlock(with: passcode) }
  }

  /// Only a passcode that has been proved is adopted, so a planted key cannot give the home a stranger's.
  private func adoptPasscode() {
    if key.passcodeStanding == .adoptable { try? key.passcodeRecord?.write(to: key.enclave) }
  }
}
