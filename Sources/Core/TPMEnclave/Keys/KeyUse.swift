import EnclaveCoding
import EnclaveSystem
import EnclaveTPMStructures

/// One use of a key in its TPM, from the first prompt to the result.
///
/// It chooses a way through the key's policy, asks for all that it can foresee, and only then takes the TPM.
final class KeyUse {
  /// How often one command's approval may lapse before the TPM has taken it.
  private static let approvalsOfOneCommand: Int = 3

  private let key: EnclaveKey
  private let credentials: Credentials
  private var plan: AuthorizationPlan
  private var approvals: (command: KeyCommand?, count: Int) = (nil, 0)

  init(_ key: EnclaveKey, _ context: AuthenticationContext?) throws {
    self.key = key
    credentials = Credentials(context)
    plan = try AuthorizationPlan(key, credentials)
  }

  /// `body` holds the TPM, so it must not wait for anything else. It starts again if a person has to be asked in the
  /// middle of it. `first` is its first command, if that is known.
  func run<Value>(startingWith first: KeyCommand?, _ body: (LoadedKey) throws -> Value) throws -> Value {
    try askForSecrets()
    if let first, try plan.foreseesApproval() { try askForApproval(of: first) }
    return try key.enclave.withTPM(credentials, approve: askAgainForApproval) { tpm in
      guard first != nil, try plan.mayLoadLast(credentials) else {
        return try body(LoadedKey(plan, in: tpm, credentials))
      }
      return try LoadedKey.loadingLast(plan, in: tpm, credentials, body)
    }
  }

  /// Having no way to ask is reported only once the answer is needed, since the TPM may know a deeper fault.
  private func askForSecrets() throws {
    for demand in try plan.foreseenDemands() { try credentials.ask(demand) }
  }

  private func askForApproval(of command: KeyCommand) throws {
    do {
      try credentials.ask(toApprove: command, for: key)
    } catch let error as EnclaveError {
      guard !error.isUsersAnswer, plan.fallBack() else { throw error }
      try askForSecrets()
    }
  }

  private func askAgainForApproval(of command: KeyCommand) throws {
    approvals = (command, approvals.command == command ? approvals.count + 1 : 1)
    guard approvals.count <= Self.approvalsOfOneCommand else {
      throw EnclaveError(
        .unavailable, "Each approval for \(key.label) lapsed before the TPM could take it.", cause: .presenceFault,
        hint: "Check the presence service.")
    }
    try askForApproval(of: command)
  }
}

extension EnclaveKey.Blocking {
  /// Loads the key into its TPM once, for many signatures, on the terms of `KeyUse.run`.
  package func withSigner<Value>(context: AuthenticationContext? = nil, _ body: (LoadedKey) throws -> Value) throws
    -> Value
  {
    try key.require(.sign)
    return try KeyUse(key, context).run(startingWith: nil, body)
  }
}

/// The way that one operation will take through a key's policy, and what it will have to ask for.
struct AuthorizationPlan {
  let key: EnclaveKey
  /// Nil for a key with no policy. Where it names the command, it names Sign, and the other use differs only in that.
  private(set) var path: [PolicyStep]?
  /// The path to take if the presence service cannot ask.
  private var fallback: [PolicyStep]?
  /// Whether the passcode stands in for an approval because it has not been given since the boot.
  private var isAfterRestart: Bool = false

  /// Of two paths, takes the passcode's where that is given or is needed anyway, so that there is one prompt.
  init(_ key: EnclaveKey, _ credentials: Credentials) throws {
    self.key = key
    let usable =
      key.policy?.paths.filter { !$0.contains(.command(.certify)) && !$0.contains(.command(.ecdhZGen)) } ?? []
    path = usable.last
    guard usable.count > 1, let passcode else { return }
    fallback = usable.first
    let missing = try missingToken()
    isAfterRestart = missing == .firstUnlock
    if try missing != nil || !credentials.mayGetApproval(for: key)
      || credentials.isAtHand(passcodeDemand(passcode, toGet: nil))
    {
      _ = fallBack()
    }
  }

  /// Turns to the passcode's path. False if there is none.
  mutating func fallBack() -> Bool {
    guard let byPasscode = exchange(&fallback, with: nil) else { return false }
    path = byPasscode
    return true
  }

  var needsApproval: Bool { path?.contains(where: \.isSigned) ?? false }

  /// Whether approval is all that is lacking, so that it can be asked for before going to the TPM.
  func foreseesApproval() throws -> Bool {
    try needsApproval && !provesPasscode && !key.needsPassword && key.passcodeStanding == .home && missingToken() == nil
  }

  /// Whether the policy starts by proving a secret of this home's, and all that it needs is at hand. Otherwise the key
  /// must be seen to load before anyone is asked, or any token renewed.
  func mayLoadLast(_ credentials: Credentials) throws -> Bool {
    guard let passcode, provesPasscode || !tokens.isEmpty, try missingToken() == nil else { return false }
    guard key.passcodeStanding == .home, key.recordWithAnotherParent == nil else { return false }
    let demands = [provesPasscode ? passcodeDemand(passcode, toGet: nil) : nil, passwordDemand].compactMap { $0 }
    return demands.allSatisfy(credentials.holds) && (!needsApproval || credentials.holdsGrant)
  }

  var passcode: Passcode? { key.file.guards.passcode }

  var provesPasscode: Bool { passcode.map { proves($0.indices.passcode) } ?? false }

  var tokens: [PasscodeIndices.Token] {
    PasscodeIndices.Token.allCases.filter { token in passcode.map { proves($0.indices[token]) } ?? false }
  }

  /// What to ask before going to the TPM, which spares loading the key twice. A passcode that is not this home's may
  /// be gone, or in another TPM, so there the TPM is asked before any person.
  func foreseenDemands() throws -> [Demand] {
    guard let passcode else { return [passwordDemand].compactMap { $0 } }
    guard key.passcodeStanding == .home else { return [] }
    let missing = try missingToken()
    var demand = provesPasscode || missing != nil ? passcodeDemand(passcode, toGet: missing) : nil
    // Another task may be unlocking with the same answer right now, so that is judged at the TPM.
    demand?.opensLock = false
    return [demand, passwordDemand].compactMap { $0 }
  }

  func passcodeDemand(_ passcode: Passcode, toGet token: PasscodeIndices.Token?) -> Demand {
    var demand =
      switch token {
      case _ where key.passcodeStanding == .earlier:
        passcode.demand("Using \(key.label) takes an earlier passcode, not the one that this home has now.")
      case nil where isAfterRestart:
        passcode.demand("After a restart, \(key.label) takes the passcode once, before any other approval will do.")
      case nil: passcode.demand("Using \(key.label) takes the passcode.")
      case .firstUnlock?:
        passcode.demand(
          "After a restart, \(key.label) needs the passcode once, which unlocks the home for "
            + "\(Unlocker.defaultDuration.inWords).", cause: .needsFirstUnlock)
      case .unlocked?:
        passcode.demand(
          (isAfterRestart ? "After a restart the" : "The")
            + " home is locked, so \(key.label) needs the passcode, which unlocks it for "
            + "\(Unlocker.defaultDuration.inWords).", cause: .locked)
      }
    if token != nil, let blindSpot = key.enclave.volatileStore.blindSpot { demand.message += " \(blindSpot.message)" }
    demand.keyName = key.name
    demand.announcesUnlock = token != nil
    demand.opensLock = token == .unlocked
    return demand
  }

  var passwordDemand: Demand? {
    guard key.needsPassword else { return nil }

    return Demand(
      slot: Demand.Slot(kind: .password, owner: key.passwordOwner ?? key.blob.publicArea.name),
      message: "Using \(key.label) takes its password.", cause: .needsPassword,
      keyName: key.name, salt: key.file.guards.passwordSalt, mayBeEmpty: key.isAdopted, isSaltInDoubt: key.isFromClient)
  }

  private func missingToken() throws -> PasscodeIndices.Token? {
    guard let held = passcode.map({ TokenStore($0, in: key.enclave) }) else { return nil }
    return try tokens.first { try held[$0] == nil }
  }

  private func proves(_ index: NVArea) -> Bool { path?.contains(.prove(index)) ?? false }
}

extension EnclaveError {
  /// Any other failure of an approval means that the user could not be asked.
  var isUsersAnswer: Bool { [.authenticationFailed, .authenticationCancelled].contains(code) }
}
