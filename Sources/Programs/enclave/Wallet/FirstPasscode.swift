import EnclaveCommandLine
import EnclaveSystem
import EnclaveTPMStructures
import TPMEnclave

/// Sets the passcode on the way to a first wallet, and remembers it so that it is not asked for a third time.
struct FirstPasscode {
  private static let request: CredentialRequest = CredentialRequest(
    .passcode, isNew: true,
    message: """
      This home has no passcode yet, so choose one. Its wallets and keys share it, and the TPM limits guesses at it. \
      If it is forgotten, only a recovery key or a backup opens a wallet.
      """)

  let context: AuthenticationContext
  private let arguments: Arguments
  private let isMissing: Bool

  /// Fails now if the rules need a passcode that the home lacks, and nobody is there to choose one.
  init(_ arguments: Arguments, for accessControl: AccessControl) throws {
    self.arguments = arguments
    let rules = accessControl.rules
    let enclave = try arguments.enclave()
    isMissing = try rules.dependsOnPasscode && !enclave.hasPasscodeRecord
    guard isMissing else {
      context = try arguments.context()
      return
    }
    // Nobody should set a passcode for the sake of a wallet that cannot be made.
    _ = try enclave.presenceToPin(rules.user)
    // A script that names a file has to behave alike on a terminal and off one.
    guard !arguments.has(.passcodeFile), arguments.withTerminal({ _ in true }) == true else {
      throw EnclaveError(
        .policyNotMet, "The wallet would need the passcode, and this home has none.",
        hint: "Run 'enclave passcode set' first, or add --require none for a wallet that opens without asking.")
    }
    let chosen = Monitor<SecretBytes?>(nil)
    context = try arguments.context(
      prompting: .closure { request in
        guard request.kind == .passcode else { return try CredentialProvider.terminal.ask(request) }
        let passcode =
          try chosen.withLock { $0 } ?? CredentialProvider.terminal.ask(request.isNew ? Self.request : request)
        chosen.withLock { $0 = passcode }
        return passcode
      }.or(.terminal))
  }

  func setIfMissing() throws {
    guard isMissing else { return }
    try PasscodeCommand.set(in: arguments.enclave(), arguments, context: context)
    arguments.advise("The passcode is set.")
  }
}
