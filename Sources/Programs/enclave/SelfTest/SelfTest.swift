import EnclaveCommandLine
import EnclaveEnrollment
import EnclaveKeychain
import EnclavePKI
import EnclaveSystem
import EnclaveTPMDriver
import EnclaveVault
import EnclaveVerifier
import EnclaveWallet
import FoundationEssentials

/// Each feature, used once as a program would use it. No step gives the TPM a wrong secret that it counts.
final class SelfTest {
  struct Outcome {
    let name: String
    private(set) var failure: EnclaveError?
    private(set) var reasonForSkipping: String?
    /// The last command that the TPM refused, in a step that failed.
    private(set) var refusedCommand: String?
    var time: Duration = .zero

    init(_ name: String, error: EnclaveError?, log: CommandLog) {
      self.name = name
      reasonForSkipping = error.flatMap(Self.excuse)
      guard let error, reasonForSkipping == nil else { return }
      failure = error
      refusedCommand = log.entries.last { $0.responseCode == error.tpmCode }?.name
    }

    init(_ name: String, skippedBecause reason: String) {
      self.name = name
      reasonForSkipping = reason
    }

    private static func excuse(for error: EnclaveError) -> String? {
      switch error.cause {
      case .needsOwnerPassword: "it needs the owner password"
      case .needsEndorsementPassword: "it needs the endorsement password"
      case .noEndorsementCertificate where error.code == .notFound: "the TPM holds no endorsement certificate"
      default: nil
      }
    }
  }

  /// What a step cannot do without.
  private enum Need {
    case nothing
    case tries
    case passcode
  }

  private static let message: Data = Data("A self-test of the TPM".utf8)

  private let enclave: Enclave
  private let hierarchyPasswords: CredentialProvider
  private let log: CommandLog
  private let password: SecretBytes
  private var passcode: SecretBytes
  private var hasPasscode: Bool = false
  /// Why no passcode or password may be sent.
  private var bar: String?
  private var outcomes: [Outcome] = []

  init(in enclave: Enclave, hierarchyPasswords: CredentialProvider, isLockedOut: Bool, log: CommandLog) throws {
    self.enclave = enclave
    self.hierarchyPasswords = hierarchyPasswords
    self.log = log
    (password, passcode) = (try Self.newSecret(), try Self.newSecret())
    bar = isLockedOut ? "the TPM is locked out" : nil
  }

  func run() -> [Outcome] {
    step("sign and decrypt") { try use(.privateKeyUsage) }
    step("sign only") { try sign(with: enclave.blocking.createKey(usage: .sign, context: context), context) }
    step("PCR binding") { try use(AccessControl([], pcrs: [0, 7])) }
    step("password", needs: .tries) { try use(.applicationPassword) }
    step("set a passcode", needs: .tries) {
      try enclave.blocking.setPasscode(context: context)
      hasPasscode = true
    }
    step("passcode", needs: .passcode) { try use(.devicePasscode) }
    step("after first unlock", needs: .passcode) { try useWithNoPasscode([], .afterFirstUnlock) }
    step("when unlocked", needs: .passcode) { try useWithNoPasscode([], .whenUnlocked) }
    step("user presence", needs: .passcode) { try useWithNoPasscode(.userPresence, .always) }
    step("biometry", needs: .passcode) { try useWithNoPasscode(.biometryCurrentSet, .always) }
    step("lock and unlock", needs: .passcode, lockAndUnlock)
    step("change the passcode", needs: .passcode, changePasscode)
    step("wallet", openWallet)
    step("keychain", readKeychain)
    step("vault", recallVault)
    step("attestation", enrol)
    return outcomes
  }

  private func step(_ name: String, needs need: Need = .nothing, _ body: () throws -> Void) {
    if need != .nothing, let reason = bar ?? (need == .passcode && !hasPasscode ? "no passcode was set" : nil) {
      return outcomes.append(Outcome(name, skippedBecause: reason))
    }
    let start = BootClock.now
    var failure: EnclaveError?
    do { try body() } catch { failure = EnclaveError(reporting: error) }
    var outcome = Outcome(name, error: failure, log: log)
    outcome.time = BootClock.now - start
    outcomes.append(outcome)
    // A TPM that refuses a right secret must not be given the chance to count another.
    if log.entries.contains(where: \.wasCountedAsWrongGuess) { bar = "the TPM has counted a right secret as wrong" }
  }

  // MARK: The steps

  private func use(_ rules: AccessControl) throws {
    try use(enclave.blocking.createKey(accessControl: rules, context: context), context)
  }

  private func useWithNoPasscode(_ flags: AccessControl.Flags, _ accessibility: AccessControl.Accessibility) throws {
    let key = try enclave.blocking.createKey(
      accessControl: AccessControl(flags, accessibility: accessibility), context: context)
    try use(key, AuthenticationContext(credentials: .system { _ in }))
  }

  private func lockAndUnlock() throws {
    let key = try enclave.blocking.createKey(
      accessControl: AccessControl([], accessibility: .whenUnlocked), context: context)
    try expect(enclave.lockRevokesCopies(), "The TPM still takes a token that a lock revoked.")
    try enclave.blocking.unlock(context: context)
    try sign(with: key, nil)
  }

  private func changePasscode() throws {
    let key = try enclave.blocking.createKey(accessControl: .devicePasscode, context: context)
    let next = try Self.newSecret()
    try enclave.blocking.changePasscode(
      context: AuthenticationContext(credentials: .fixed(passcode: passcode, newPasscode: next)))
    passcode = next
    try sign(with: key, context)
  }

  private func openWallet() throws {
    let wallet = Wallet(path: enclave.home + "/wallet", enclave: enclave).blocking
    try wallet.create(.data(Self.message), accessControl: .privateKeyUsage, recovery: .unrecoverable, context: context)
    try expectMessage(wallet.open(context: context))
  }

  private func readKeychain() throws {
    let (keychain, name) = (Keychain(enclave: enclave).blocking, Keychain.Name(service: "selftest", account: "item"))
    try keychain.add(Self.message, for: name, context: context)
    try expectMessage(keychain.get(name, context: context))
  }

  private func recallVault() throws {
    let folder = try TemporaryFolder()
    defer { withExtendedLifetime(folder) {} }
    let vault = Vault(path: folder.path, enclave: enclave, passphrases: [password], context: context, workFactor: 10)
    try vault.blocking.create()
    try vault.blocking.put(Self.message, as: "note")
    try vault.blocking.remember(accessControl: .privateKeyUsage)
    try expectMessage(Vault(path: folder.path, enclave: enclave, context: context).blocking.get("note"))
  }

  /// The TPM's own certificate is the root here: this tries the TPM, and not its maker.
  private func enrol() throws {
    let key = try enclave.blocking.createKey(context: context).blocking
    let request = try key.enrollmentRequest(context: context)
    var own = try EndorsementRoots(pem: Data(EnrollmentRequest(parsing: request).certificate.der))
    own.allowsExpiredCertificates = true
    let verifier = Verifier(storage: try SQLiteRegistry(path: enclave.home + "/registry"))
    let challenge = try waitFor { [own] in try await verifier.challenge(request, roots: own, account: "selftest") }
    let response = try key.enrollmentResponse(to: challenge, audience: "selftest", context: context)
    _ = try waitFor { try await verifier.accept(response, audience: "selftest") }
  }

  // MARK: What they share

  private var context: AuthenticationContext {
    AuthenticationContext(credentials: .fixed(passcode: passcode, password: password).or(hierarchyPasswords))
  }

  private func use(_ key: EnclaveKey, _ context: AuthenticationContext) throws {
    try sign(with: key, context)
    try expectMessage(key.blocking.decrypt(key.publicKey.encrypt(Self.message), context: context))
  }

  private func sign(with key: EnclaveKey, _ context: AuthenticationContext?) throws {
    let signature = try key.blocking.signature(for: Self.message, context: context)
    try expect(key.publicKey.isValidSignature(signature, for: Self.message), "The signature does not verify.")
  }

  private func expectMessage(_ found: Data) throws { try expect(found == Self.message, "Other bytes came back.") }

  private func expect(_ holds: Bool, _ otherwise: String) throws {
    guard holds else { throw EnclaveError(.verificationFailed, otherwise) }
  }

  private static func newSecret() throws -> SecretBytes { TextEncoding.hex.encode(secret: try .random(count: 16)) }
}
