import EnclavePrompt
import EnclaveSystem

/// Where passcodes and passwords come from.
///
/// No provider is called while the TPM is held, so a slow user keeps nobody else waiting. One that has no way to ask
/// fails the operation at once with `authenticationRequired`; a dismissed prompt gives `authenticationCancelled`.
public struct CredentialProvider: Sendable {
  private let lookUp: @Sendable (CredentialRequest) -> SecretBytes?
  private let prompt: @Sendable (CredentialRequest) throws -> SecretBytes?

  /// Nil if this provider involves no person, so that the presence service must not prompt either.
  let approval: ApprovalPrompt?
  /// Nil unless refusals outlast a context.
  private var refusals: RefusedSecrets?

  private init(
    approval: ApprovalPrompt?, lookUp: @escaping @Sendable (CredentialRequest) -> SecretBytes? = { _ in nil },
    prompt: @escaping @Sendable (CredentialRequest) throws -> SecretBytes?
  ) {
    self.approval = approval
    self.lookUp = lookUp
    self.prompt = prompt
  }

  /// Asks on the controlling terminal, without echo, and twice for a new secret. Ctrl-C and Ctrl-D cancel.
  ///
  /// A process with no terminal, or in the background, cannot ask. While the prompt is up, a signal that would stop or
  /// end the program is held back until the terminal is restored, and then reaches the program as usual.
  public static let terminal: CredentialProvider = CredentialProvider(
    approval: ApprovalPrompt(usesTerminal: true), prompt: { try $0.prompt.askOnTerminal() })

  /// Asks on the terminal; without one, through the program that `ENCLAVE_ASKPASS` or else `SSH_ASKPASS` names.
  ///
  /// `SSH_ASKPASS_REQUIRE=never` rules out the last, as it does for ssh.
  public static let automatic: CredentialProvider = terminal.or(environmentAskpass)

  /// `automatic` without the terminal.
  package static let environmentAskpass: CredentialProvider = askpass(choosing: {
    let shared = Environment.value("SSH_ASKPASS_REQUIRE") == "never" ? nil : Environment.value("SSH_ASKPASS")
    return Environment.value("ENCLAVE_ASKPASS") ?? shared
  })

  /// Asks through a program such as `ssh-askpass`, twice for a new secret.
  ///
  /// The program gets the prompt as its one argument, and prints the answer. Any exit status but 0 cancels. It has no
  /// input and no terminal, and is killed if the task is cancelled.
  ///
  /// - Parameter program: A path, or a name to look for in `PATH`. No shell reads it.
  public static func askpass(_ program: String) -> CredentialProvider {
    askpass(choosing: { program })
  }

  /// Asks for no secret, and lets the presence service ask for a fingerprint or show the system's own prompt. Every
  /// provider but `fixed` lets it do that too.
  ///
  /// - Parameter show: Shows a line of plain text to the user, such as what a fingerprint is wanted for. Where no
  ///   provider has a place for such lines, they go to standard error.
  public static func system(showing show: (@Sendable (String) -> Void)? = nil) -> CredentialProvider {
    CredentialProvider(approval: ApprovalPrompt(show: show), prompt: { _ in nil })
  }

  private static func askpass(choosing program: @escaping @Sendable () -> String?) -> CredentialProvider {
    CredentialProvider(
      approval: ApprovalPrompt(askpass: program), prompt: { try program().flatMap($0.prompt.ask(through:)) })
  }

  /// Secrets that are known already.
  ///
  /// - Parameters:
  ///   - passcode: The home's passcode, or the one to set where there is none.
  ///   - newPasscode: The passcode to set, or to change to.
  ///   - password: The password of the key itself.
  ///   - ownerPassword: The TPM's owner password, needed only to store a parent key or to set or remove a passcode.
  ///   - lockoutPassword: The TPM's lockout password, needed only to end a lockout.
  ///   - endorsementPassword: The TPM's endorsement password, needed only to enrol a key.
  public static func fixed(
    passcode: SecretBytes? = nil, newPasscode: SecretBytes? = nil, password: SecretBytes? = nil,
    ownerPassword: SecretBytes? = nil, lockoutPassword: SecretBytes? = nil, endorsementPassword: SecretBytes? = nil
  ) -> CredentialProvider {
    CredentialProvider(
      approval: nil,
      lookUp: { request in
        switch request.kind {
        case .passcode where request.isNew: newPasscode ?? (request.replacesOld ? nil : passcode)
        case .passcode: passcode
        case .password: password
        case .ownerPassword: ownerPassword
        case .lockoutPassword: lockoutPassword
        case .endorsementPassword: endorsementPassword
        default: nil
        }
      }, prompt: { _ in nil })
  }

  /// Asks through your own code, such as a dialog.
  ///
  /// - Parameter ask: Returns the secret, or nil to cancel; what it throws reaches the operation's caller. It is called
  ///   once for a new secret, so any confirming is up to it. It may block: an `async` operation calls it off Swift's
  ///   cooperative pool, and a blocking one on the caller's thread.
  public static func closure(_ ask: @escaping @Sendable (CredentialRequest) throws -> SecretBytes?)
    -> CredentialProvider
  {
    CredentialProvider(
      approval: ApprovalPrompt(),
      prompt: { request in
        let answer = try ask(request)
        try Cancellation.check()
        guard let answer else { throw request.prompt.cancelled }
        return answer
      })
  }

  package static let none: CredentialProvider = fixed()

  /// Gives only the owner's and the endorsement password, and asks for each once, however many contexts there are.
  package func rememberingPasswordsOfTPM() -> CredentialProvider {
    let answers = Monitor<[CredentialRequest.Kind: SecretBytes]>([:])
    return CredentialProvider(
      approval: ApprovalPrompt(),
      prompt: { request in
        guard [.ownerPassword, .endorsementPassword].contains(request.kind) else { return nil }
        let answer = try answers.withLock { $0[request.kind] } ?? ask(request)
        answers.withLock { $0[request.kind] = answer }
        return answer
      })
  }

  /// This provider, and `fallback` for whatever it neither knows nor has a way to ask for.
  public func or(_ fallback: CredentialProvider) -> CredentialProvider {
    CredentialProvider(
      approval: approval?.or(fallback.approval) ?? fallback.approval, lookUp: { lookUp($0) ?? fallback.lookUp($0) },
      prompt: { try prompt($0) ?? fallback.prompt($0) })
  }

  /// This provider, for a caller that outlives its requests, such as an agent. A wrong secret stays wrong, whether it
  /// is known or an askpass program repeats it, and clients that retry would drive the TPM into lockout with it. So once
  /// the TPM has refused one, it is never sent again, for any key or context. Apply this after `or`.
  package func neverResendingRefusedSecrets() -> CredentialProvider {
    var provider = self
    provider.refusals = refusals ?? RefusedSecrets()
    return provider
  }

  /// This provider, which tells `notice` when it hands over a new secret that nobody could type, and why not.
  package func noticingUntypable(_ notice: @escaping @Sendable (CredentialRequest.Kind, String) -> Void)
    -> CredentialProvider
  {
    let lookUp: @Sendable (CredentialRequest) -> SecretBytes? = { request in
      let secret = self.lookUp(request)
      if request.isNew, let obstacle = secret?.obstacleToTyping { notice(request.kind, obstacle) }
      return secret
    }
    return CredentialProvider(approval: approval, lookUp: lookUp, prompt: prompt)
  }

  var involvesPerson: Bool { approval != nil }

  /// This provider's known secrets alone.
  var withoutPrompts: CredentialProvider {
    var provider = CredentialProvider(approval: nil, lookUp: lookUp, prompt: { _ in nil })
    provider.refusals = refusals
    return provider
  }

  func refusal(ofKnown demand: Demand) -> RefusalRecord {
    refusals?.record(ofKnown: demand) ?? RefusalRecord()
  }

  func refusal(ofTyped secret: SecretBytes, for demand: Demand) throws -> RefusalRecord {
    try refusals?.record(ofTyped: secret, as: demand.slot) ?? RefusalRecord()
  }

  var takingNewPasscode: CredentialProvider {
    let new = CredentialRequest(.passcode, isNew: true, replacesOld: true, message: "")
    return CredentialProvider(approval: approval, lookUp: { lookUp($0.kind == .passcode ? new : $0) }, prompt: prompt)
  }

  /// The secret, if that takes no person.
  package func known(_ request: CredentialRequest) -> SecretBytes? { lookUp(request) }

  /// The secret, asked for unless it is known. Nil if there is no way to ask.
  package func ask(_ request: CredentialRequest) throws -> SecretBytes? {
    try Cancellation.check()
    return try lookUp(request) ?? prompt(request)
  }
}

/// What an operation needs from its user.
public struct CredentialRequest: Sendable {
  /// A kind of secret. Later releases may add more.
  public struct Kind: Hashable, Sendable, CustomStringConvertible {
    /// What to call it in a sentence, such as "owner password".
    public let description: String

    private init(_ description: String) { self.description = description }

    /// The passcode that all of a home's keys share.
    public static let passcode: Kind = Kind("passcode")
    /// The password of one key.
    public static let password: Kind = Kind("password")
    /// The TPM's owner password.
    public static let ownerPassword: Kind = Kind("owner password")
    /// The TPM's lockout password.
    public static let lockoutPassword: Kind = Kind("lockout password")
    /// The TPM's endorsement password.
    public static let endorsementPassword: Kind = Kind("endorsement password")
    /// A vault's passphrase.
    public static let passphrase: Kind = Kind("passphrase")

    package static let backupPassword: Kind = Kind("backup password")
    package static let recoveryKey: Kind = Kind("recovery key")
    package static let otp: Kind = Kind("one-time password")
    package static let pin: Kind = Kind("PIN")
    package static let value: Kind = Kind("secret")
  }

  /// Which secret is wanted.
  public let kind: Kind
  /// Whether the user is choosing the secret now. A prompt should then have it typed twice.
  public let isNew: Bool
  /// Sentences to show, such as `The key "backup" needs the passcode.`
  public let message: String
  /// The reason that the `AuthenticationContext` was given, as it was given.
  public let reason: String?
  /// The name of the key, if the request is for a key that has one.
  public let keyName: String?
  /// Whether a new secret takes the place of one that the same operation also asks for.
  package let replacesOld: Bool

  package init(
    _ kind: Kind, isNew: Bool = false, replacesOld: Bool = false, message: String, reason: String? = nil,
    keyName: String? = nil
  ) {
    self.kind = kind
    self.isNew = isNew
    self.replacesOld = replacesOld
    self.message = message
    self.reason = reason
    self.keyName = keyName
  }

  var prompt: SecretPrompt { SecretPrompt(noun: kind.description, isNew: isNew, message: message, reason: reason) }
}
