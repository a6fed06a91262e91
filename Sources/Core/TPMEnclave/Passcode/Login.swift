import EnclaveCoding
import EnclaveCrypto
import EnclaveSystem
import EnclaveTPMStructures

/// A user's choice that their login password unlocks a home, whose lock state then follows their sessions.
///
/// It is in a fixed place, and names the home and the TPM, since a login has none of the user's variables.
package struct Login: Sendable {
  /// Why no more passwords are sent. The raw values are stored.
  package enum Problem: String, Sendable {
    case refused, reset

    package var error: EnclaveError {
      let why =
        self == .refused ? "the TPM refused the login password" : "root reset the password, and the old passcode stays"
      return EnclaveError(
        .authenticationFailed, "Logins no longer unlock the home: \(why).", cause: .loginOutOfStep,
        hint: "Change the passcode to the login password, and turn unlocking at login on again.")
    }
  }

  private static let version: Int = 1
  /// A login's unlock lasts only while an agent renews it, so that it ends even if that agent dies.
  private static let lease: Duration = Unlocker.defaultDuration

  package let home: String
  package let tpm: String
  package private(set) var problem: Problem?

  /// Nil if the user has not turned it on.
  package static func read() throws -> Login? {
    guard let path = Home.loginSetting, try Files.exists(path) else { return nil }
    return try RecordFormat.reading("The file \(path.printable)", remedy: "Turn unlocking at login off, or on again.") {
      let object = try JSONObject(parsing: Files.readStored(path, limit: 64 << 10))
      guard let found = object.integer("version") else { throw Fields.malformed }
      try requireKnown(version: found, upTo: Int64(version))
      guard let home = object.string("home"), let tpm = object.string("tpm") else { throw Fields.malformed }
      return Login(home: home, tpm: tpm, problem: object.string("problem").map { Problem(rawValue: $0) ?? .refused })
    }
  }

  /// Takes the passcode, and unlocks as a login would.
  package static func enable(for enclave: Enclave, context: AuthenticationContext) throws {
    try requireNotNewer()
    try enclave.unlockForSession(lease, context: context)
    try Login(home: enclave.home, tpm: enclave.tpm).write()
  }

  /// False if it was off.
  package static func disable() throws -> Bool {
    try requireNotNewer()
    guard let path = Home.loginSetting, try Files.exists(path) else { return false }
    try Files.remove(path)
    return true
  }

  // MARK: What a login does

  package static func unlock(with password: SecretBytes) throws {
    try sendingPassword { try $0.unlockForSession(lease, context: .init(credentials: .fixed(passcode: password))) }
  }

  package static func passwordChanged(from old: SecretBytes, to new: SecretBytes) throws {
    try sendingPassword { enclave in
      let wasOfSession = try enclave.sessionTokens().holdsUnlockOfSession
      do {
        try enclave.blocking.changePasscode(context: .init(credentials: .fixed(passcode: old, newPasscode: new)))
      } catch let error as EnclaveError {
        throw error.prefixed("The passcode was not changed with the password.")
      }
      if wasOfSession { try enclave.sessionTokens().markUnlockAsOfSession() }
    }
  }

  package static func passwordWasReset() throws {
    guard var login = try read() else { return }
    login.problem = .reset
    try login.write()
  }

  /// Two logins at once take turns, so that a password that the TPM refuses is still sent only once.
  private static func sendingPassword(_ send: (Enclave) throws -> Void) throws {
    guard let path = Home.loginSetting, try Files.exists(path) else { return }
    try Files.whileLocked(folderOf: path, timeout: Enclave.defaultTimeout) {
      guard var login = try read() else { return }
      if let problem = login.problem { throw problem.error }
      do {
        try send(Enclave.open(tpm: login.tpm, home: login.home))
      } catch let error as EnclaveError where error.cause == .wrongPasscode {
        login.problem = .refused
        try login.write()
        throw Problem.refused.error
      }
    }
  }

  private static func requireNotNewer() throws {
    do { _ = try read() } catch let error as EnclaveError where error.code != .newerFormat {}
  }

  private func write() throws {
    guard let path = Home.loginSetting else { throw EnclaveError(.invalidArgument, "This user has no home folder.") }
    let record: JSON = [
      "version": .integer(Self.version), "home": .string(home), "tpm": .string(tpm), "problem": JSON(problem?.rawValue),
    ]
    try Files.createDirectory(Files.parent(of: path))
    try Files.write(Array((record.text + "\n").utf8), to: path, mode: 0o600, replacing: true)
  }

  fileprivate static func renewLease(in tokens: TokenStore) throws {
    try tokens.whileLocked {
      guard try tokens.holdsUnlockOfSession, let token = try tokens[.unlocked] else { return }
      try tokens.put(token, as: .unlocked, for: lease)
    }
  }
}

extension Enclave {
  /// The user's choice, if it is for this home.
  package func login() throws -> Login? {
    try Login.read().flatMap { Files.isSamePlace($0.home, home) && $0.tpm == tpm ? $0 : nil }
  }

  /// Keeps a login's unlock going, and no other. This needs no TPM.
  package func renewUnlockOfSession() throws { try Login.renewLease(in: sessionTokens()) }

  /// Whether this user holds the token that keys of that class need. This needs no TPM.
  package func holdsUnlock(for accessibility: AccessControl.Accessibility) throws -> Bool {
    guard let token = accessibility.availability.token else { return true }
    return try PasscodeRecord.read(from: self).flatMap { try TokenStore($0.passcode, in: self)[token] } != nil
  }

  fileprivate func unlockForSession(_ time: Duration, context: AuthenticationContext) throws {
    try blocking.unlock(for: time, context: context)
    try sessionTokens().markUnlockAsOfSession()
  }

  fileprivate func sessionTokens() throws -> TokenStore {
    guard let record = try PasscodeRecord.read(from: self) else { throw Passcode.notSet }
    return TokenStore(record.passcode, in: self)
  }
}
