import EnclaveTPMDriver
import EnclaveTPMStructures

/// Authorizes a loaded key's commands, unlocking the home on the way if it has to.
final class KeyAuthorizer {
  private typealias Token = PasscodeIndices.Token
  private typealias HeldToken = (token: Token, value: SecretBytes)

  /// How one pass through the policy ended.
  private enum Attempt<Value> {
    case done(Value)
    /// The home was locked, unlocked again or rebooted since the token was stored.
    case tokenRefused(HeldToken)
    /// Some PCR, maybe not one of the key's, was extended in mid-session.
    case interrupted
  }

  private static let attempts: Int = 8

  private let plan: AuthorizationPlan
  private let prover: Prover
  private let credentials: Credentials
  /// Nil for a key that does not depend on a passcode.
  private let unlocker: Unlocker?
  private var isPasscodeKnownAlive: Bool = false
  private var isSettled: Bool = false
  /// Tokens whose fate is `thisConnection`.
  private var unstored: [Token: SecretBytes] = [:]
  private var key: EnclaveKey { plan.key }
  private var tpm: TPM { prover.tpm }

  init(_ plan: AuthorizationPlan, _ prover: Prover, _ credentials: Credentials) {
    self.plan = plan
    self.prover = prover
    self.credentials = credentials
    unlocker = plan.passcode.map { Unlocker($0, in: plan.key.enclave, prover, credentials) }
  }

  /// Whether the TPM has shown that it holds the private half of the salt key.
  var hasProvedParent: Bool { prover.hasAuthenticatedSession }

  /// `load` gives the key's handle, and is called as late as can be.
  func authorize<Value>(
    _ use: KeyCommand, isLastUse: Bool, loading load: () throws -> Handle,
    _ command: (Handle, Authorization) throws -> Value
  ) throws -> Value {
    guard let path = plan.path else {
      let handle = try load()
      return try withPassword(plan.passwordDemand.map(credentials.answer)) { password in
        if case .sign = use, password.isEmpty { return try command(handle, .empty) }
        return try prover.proving(password, isLastUse: isLastUse) { try command(handle, $0) }
      }
    }
    let steps =
      path.map { step in if case .agree = use, step == .command(.sign) { .command(.ecdhZGen) } else { step } }
      as [PolicyStep]
    for _ in 0..<Self.attempts {
      switch try attempt(use, by: steps, isLastUse: isLastUse, loading: load, command) {
      case .done(let value): return value
      case .tokenRefused(let held): try drop(held)
      case .interrupted: continue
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

  // MARK: One pass through the policy

  private func attempt<Value>(
    _ use: KeyCommand, by path: [PolicyStep], isLastUse: Bool, loading load: () throws -> Handle,
    _ command: (Handle, Authorization) throws -> Value
  ) throws -> Attempt<Value> {
    var refused: HeldToken?
    do {
      let boot = try key.bootEvidence(in: tpm)
      let tokens: [HeldToken] = try plan.tokens.map { ($0, try heldOrNew($0)) }
      let passcode = plan.provesPasscode ? try passcodeAnswer(toGet: nil) : nil
      let password = try plan.passwordDemand.map(credentials.answer)
      let approver = try approver(of: use)

      func prove(_ index: NVArea, _ commands: (SecretBytes) throws -> Void) throws {
        guard let held = tokens.first(where: { plan.passcode?.indices[$0.token] == index }) else {
          if let passcode { try unlocker?.withPasscode(passcode, commands) }
          return
        }
        do { try commands(held.value) } catch let error as EnclaveError where error.refusesToken {
          refused = held
          throw error
        }
      }
      let value = try prover.satisfying(path, secret: prove, approver: approver, boot: boot, isLastUse: isLastUse) {
        session in
        let handle = try load()
        return try withPassword(password) { try command(handle, session.authorization(proving: $0, isLastUse: true)) }
      }
      noteSuccess(with: passcode)
      return .done(value)
    } catch let error as EnclaveError {
      if let refused { return .tokenRefused(refused) }
      if error.response == .pcrChanged { return .interrupted }
      guard error.response == .badSignature else { throw error }
      throw EnclaveError(
        .policyNotMet, "The TPM does not take the presence service's approval for \(key.label).", cause: .presenceFault,
        hint: "The enrolled prints may have just changed.", tpmCode: error.tpmCode)
    }
  }

  private func passcodeAnswer(toGet token: Token?) throws -> Answer {
    guard let passcode = plan.passcode else { throw Passcode.notSet }
    guard try isPasscodeKnownAlive || passcode.isAlive(in: tpm) else { throw key.passcodeIsGone }
    isPasscodeKnownAlive = true
    return try credentials.answer(plan.passcodeDemand(passcode, toGet: token))
  }

  private func approver(of use: KeyCommand) throws -> Prover.Approver? {
    guard plan.needsApproval else { return nil }
    let grant = try credentials.grant(covering: use, for: key)
    return { [credentials, key] nonce, reference in
      guard let signed = try grant.approve(use, by: key, nonce: nonce, reference: reference) else {
        throw credentials.lackingApproval(of: use, for: key)
      }
      return signed
    }
  }

  private func withPassword<Value>(_ answer: Answer?, _ command: (SecretBytes) throws -> Value) throws -> Value {
    guard let answer else { return try command(.empty) }
    return try tpm.guessing(answer, at: .password(of: key)) { password in
      // Other tools use a password's own bytes, and hash one that is too long for the TPM.
      let hash = key.blob.publicArea.nameAlgorithm
      guard password.count > hash.digestLength else { return try command(password) }
      return try command(hash.hash(secret: password))
    }
  }

  /// The operation has succeeded, so none of this may fail it.
  private func noteSuccess(with passcode: Answer?) {
    if plan.tokens.contains(.unlocked), unstored[.unlocked] == nil {
      credentials.hasSeenHomeOpen = true
      passcode?.hasSeenHomeOpen = true
    }
    guard let unlocker, !isSettled, passcode != nil || !plan.tokens.isEmpty else { return }
    isSettled = true
    adoptPasscode()
    guard let passcode, (try? unlocker.tokens[.firstUnlock]) == nil else { return }
    try? unlocker.tokens.whileLocked { try unlocker.ensureFirstUnlock(with: passcode) }
  }

  /// Only a passcode that has been proved is adopted, so a planted key cannot give the home someone else's.
  private func adoptPasscode() {
    if key.passcodeStanding == .adoptable { try? key.passcodeRecord?.write(to: key.enclave) }
  }

  // MARK: Tokens

  /// The token that is held, read afresh each time so that the timer ends a batch too, or else a new one.
  private func heldOrNew(_ token: Token) throws -> SecretBytes {
    guard let unlocker else { throw Passcode.notSet }
    if let held = try unstored[token] ?? unlocker.tokens[token] { return held }
    return try unlocker.tokens.whileLocked {
      if let storedMeanwhile = try unlocker.tokens[token] { return storedMeanwhile }
      let answer = try passcodeAnswer(toGet: token)
      let value = try unlocker.renew(token, with: answer)
      adoptPasscode()
      let fate = TokenFate(
        of: token, isHomesPasscode: key.passcodeStanding == .home, userKnowsOfUnlock: answer.mayUnlockHome,
        wasTyped: answer.wasTyped, wasLockedMeanwhile: credentials.hasSeenHomeOpen)
      switch fate {
      case .unlocksHome: try unlocker.unlockHome(startingWith: value, as: token, answer)
      case .untilReboot: try unlocker.tokens.put(value, as: token, for: nil)
      case .thisConnection: unstored[token] = value
      }
      return value
    }
  }

  private func drop(_ refused: HeldToken) throws {
    unstored[refused.token] = nil
    // A damaged answer leads to such refusals too, and must not lock the home.
    guard let unlocker, case let standing = try unlocker.standing(of: refused.token), standing != .inForce else {
      return
    }
    try unlocker.tokens.discard(refused.token, ifStill: refused.value, wasReplaced: standing == .replaced)
  }
}

/// What becomes of a token that was renewed because a key needed it.
enum TokenFate {
  /// It is stored, and so is the other token.
  case unlocksHome
  /// It is stored, and the home stays locked. Any entry of the passcode is a first unlock.
  case untilReboot
  /// It serves this one connection, and the home stays locked.
  case thisConnection

  /// - Parameters:
  ///   - token: The token that was renewed.
  ///   - isHomesPasscode: False for an earlier passcode, which must not open this home.
  ///   - userKnowsOfUnlock: Whether the prompt said that the home would be unlocked, or there was no prompt.
  ///   - wasTyped: False for a passcode that was given beforehand, as in a file.
  ///   - wasLockedMeanwhile: Whether this operation found the home open earlier. Only a person may undo such a lock.
  init(
    of token: PasscodeIndices.Token, isHomesPasscode: Bool, userKnowsOfUnlock: Bool, wasTyped: Bool,
    wasLockedMeanwhile: Bool
  ) {
    let wouldUndoALock = wasLockedMeanwhile && !wasTyped
    if isHomesPasscode, userKnowsOfUnlock, !wouldUndoALock {
      self = .unlocksHome
    } else {
      self = token == .firstUnlock ? .untilReboot : .thisConnection
    }
  }
}

extension EnclaveError {
  fileprivate var refusesToken: Bool {
    response.map { $0.blamesRequest || [.indexUnwritten, .lockout].contains($0) } ?? false
  }
}
