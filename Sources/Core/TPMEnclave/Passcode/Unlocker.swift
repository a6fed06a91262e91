import EnclaveSystem
import EnclaveTPMDriver
import EnclaveTPMStructures

/// Turns a passcode into tokens, and revokes them, within one connection.
final class Unlocker {
  typealias Token = PasscodeIndices.Token

  static let defaultDuration: Duration = .seconds(15 * 60)

  let passcode: Passcode
  let tokens: TokenStore
  let prover: Prover
  private let credentials: Credentials
  private var indices: PasscodeIndices { passcode.indices }
  private var tpm: TPM { prover.tpm }

  init(_ passcode: Passcode, in enclave: Enclave, _ prover: Prover, _ credentials: Credentials) {
    self.passcode = passcode
    self.prover = prover
    self.credentials = credentials
    tokens = TokenStore(passcode, in: enclave)
  }

  /// Finds the record's parent first, since a session salted to another key would cost a try.
  convenience init(_ record: PasscodeRecord, in enclave: Enclave, _ tpm: TPM, _ credentials: Credentials) throws {
    self.init(
      record.passcode, in: enclave, Prover(tpm, saltingTo: try record.saltKey(in: tpm, credentials)), credentials)
  }

  /// Runs commands that prove the passcode, which the caller has found alive.
  func withPasscode(_ answer: Answer, _ commands: (SecretBytes) throws -> Void) throws {
    // Tokens outlive hibernation, and their indices do not.
    defer { if (try? tpm.takeSignOfReboot()) == true { try? dropTokensIfRebooted() } }
    try tpm.guessing(answer, at: .passcode(in: tokens.enclave), commands)
  }

  /// What the TPM makes of a token.
  enum Standing {
    case inForce
    /// None is held, or a reboot has ended it.
    case void
    /// The index is written, and has another token than ours, so someone else may hold the home open.
    case replaced
  }

  /// It spends no try.
  func standing(of token: Token) throws -> Standing {
    let held = try tokens[token]
    guard try held != nil || (token == .unlocked && tokens.wasReplaced), try isWritten(token) else { return .void }
    guard let held else { return .replaced }
    do {
      try prover.proving(held) { try tpm.testAuthValue(of: indices[token], $0) }
      return .inForce
    } catch let error as EnclaveError where error.response == .badAuthorization {
      return .replaced
    }
  }

  func holdsWorking(_ token: Token) throws -> Bool { try standing(of: token) == .inForce }

  private func isWritten(_ token: Token) throws -> Bool {
    try tpm.readIndex(at: indices[token].handle) == indices[token]
  }

  func unlock(for duration: Duration, with answer: Answer) throws {
    try tokens.whileLocked {
      try ensureFirstUnlock(with: answer)
      try tokens.put(renew(.unlocked, with: answer), as: .unlocked, for: duration)
    }
    answer.hasSeenHomeOpen = true
  }

  /// Unlocks for the usual time, when one token has just been renewed for a key. Hold the tokens' lock.
  func unlockHome(startingWith value: SecretBytes, as token: Token, _ answer: Answer) throws {
    try tokens.put(value, as: token, for: token == .unlocked ? Self.defaultDuration : nil)
    answer.hasSeenHomeOpen = true
    // That key does not need the other token, so trouble with it must not stop the key.
    if token == .unlocked {
      try? ensureFirstUnlock(with: answer)
    } else if (try? holdsWorking(.unlocked)) == false {
      try? tokens.put(renew(.unlocked, with: answer), as: .unlocked, for: Self.defaultDuration)
    }
  }

  /// Makes sure of the first-unlock token. Hold the tokens' lock.
  func ensureFirstUnlock(with answer: Answer) throws {
    if try !holdsWorking(.firstUnlock) { try tokens.put(renew(.firstUnlock, with: answer), as: .firstUnlock, for: nil) }
  }

  /// Gives an index a new token, which revokes every copy of the last one. Hold the tokens' lock.
  func renew(_ token: Token, with answer: Answer) throws -> SecretBytes {
    let area = try tpm.oursOrFree(indices[token]) ?? defineAgain(indices[token])
    let (policy, value) = (try indices.policy(of: token), try SecretBytes.randomAuthValue())
    func satisfying(_ command: CommandCode, _ body: (Session) throws -> Void) throws {
      let path = try policy.path { $0.contains(.prove(indices.passcode)) && $0.contains(.command(command)) }
      let secret: Prover.Secret = { try self.withPasscode(answer, $1) }
      try prover.satisfying(path, secret: secret, body)
    }
    try satisfying(.nvChangeAuth) {
      try tpm.changeAuthValue(of: area, to: value, $0.authorization(isLastUse: true), cover: prover.session())
    }
    if token == .unlocked { try tokens.forgetReplacement() }
    if area != indices[token] {
      try satisfying(.nvWrite) { try tpm.write([1], to: area, $0.authorization(proving: value, isLastUse: true)) }
    }
    return value
  }

  /// Ends the unlock, and drops its token. Returns the standing that it had.
  func lock() throws -> Standing {
    try tokens.whileLocked {
      let wasRevoked = try tokens[.unlocked].map(revoke) ?? false
      let standing: Standing = try wasRevoked ? .inForce : standing(of: .unlocked) == .void ? .void : .replaced
      if standing == .replaced { try tokens.noteReplacement() } else { try tokens.forgetReplacement() }
      try tokens.remove(.unlocked)
      return standing
    }
  }

  /// Replaces the unlocked token with one that nobody has. False if `held` was not the one in force.
  private func revoke(_ held: SecretBytes) throws -> Bool {
    guard let area = try tpm.present(indices[.unlocked]) else { return false }
    do {
      try prover.satisfying(indices.policy(of: .unlocked).path { $0.first == .authValue }) {
        try tpm.changeAuthValue(
          of: area, to: .randomAuthValue(), $0.authorization(proving: held, isLastUse: true), cover: prover.session())
      }
      return true
    } catch let error as EnclaveError where error.response == .badAuthorization {
      return false
    }
  }

  private func defineAgain(_ area: NVArea) throws -> NVArea {
    // A `passcode remove` may have got in before the tokens' lock was taken, and would leave this index an orphan.
    guard try passcode.isAlive(in: tpm) else { throw Passcode.notSet }
    try tpm.asOwner(to: "define a lost index again", credentials) { owner in
      try tpm.define(area, authValue: .randomAuthValue(), owner: owner, cover: prover.session())
      try tpm.end(owner)
    }
    return try area.unwritten()
  }

  private func dropTokensIfRebooted() throws {
    for token in Token.allCases {
      guard let held = try tokens[token], try tpm.readIndex(at: indices[token].handle) != indices[token] else {
        continue
      }
      // The tokens' lock may be held already. Losing a race here only means being asked for the passcode again.
      if try tokens[token] == held { try tokens.remove(token) }
    }
  }
}
