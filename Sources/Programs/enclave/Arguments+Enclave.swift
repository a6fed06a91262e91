import EnclaveCommandLine
import EnclaveProgram
import EnclaveSystem
import TPMEnclave

// From the shared parameters to the library's types. Nothing here reaches the TPM.
extension Arguments {
  func enclave() throws -> Enclave { try enclave(home: self[.home]) }

  /// --tpm and --home come before ENCLAVE_AGENT.
  func enclave(home: String?) throws -> Enclave {
    let timeout = try duration(.timeout) ?? Enclave.defaultTimeout
    let takesAgent = path.flags.contains { $0.name == Parameter.agent.name }
    let enclave =
      try self[.agent].map { try Enclave.open(agent: $0, timeout: timeout) }
      ?? Enclave.open(tpm: self[.tpm], home: home, timeout: timeout, mayBeAgent: takesAgent && home == nil)
    if enclave.didFallBack { warnOfFallBack() }
    guard enclave.agent != nil else { return enclave }
    if let flag = [Parameter.tpm, .home, .passcodeFile, .passwordFile, .ownerPasswordFile].first(where: has) {
      throw EnclaveError(
        .invalidArgument, "\(flag.name) cannot be used through an agent.",
        hint: "Give it to the agent, or do without --agent and ENCLAVE_AGENT.")
    }
    return enclave
  }

  /// Reads the files of secrets, so call it once: a pipe has nothing for a second reading.
  func context(reuseDuration: Duration = .zero, prompting prompt: CredentialProvider = .automatic) throws
    -> AuthenticationContext
  {
    AuthenticationContext(
      reason: self[.reason], credentials: try credentials(prompting: prompt), reuseDuration: reuseDuration)
  }

  /// Like `context`, it reads the files of secrets.
  func credentials(prompting prompt: CredentialProvider) throws -> CredentialProvider {
    let given = CredentialProvider.fixed(
      passcode: try secret(.passcodeFile), newPasscode: try secret(.newPasscodeFile),
      password: try secret(.passwordFile), ownerPassword: try secret(.ownerPasswordFile),
      lockoutPassword: try secret(.lockoutPasswordFile), endorsementPassword: try secret(.endorsementPasswordFile))
    let noticing = given.noticingUntypable { [isQuiet = has(.json)] kind, obstacle in
      Untypable.report(kind, obstacle, isQuiet: isQuiet)
    }
    return mayPrompt ? noticing.or(prompt) : noticing
  }

  /// Prompts for a secret that is not the TPM's to check. `file` is the other way to give it.
  func ask(for kind: CredentialRequest.Kind, isNew: Bool = false, _ message: String, or file: Parameter) throws
    -> SecretBytes
  {
    let request = CredentialRequest(kind, isNew: isNew, message: message, reason: self[.reason])
    guard mayPrompt, let secret = try CredentialProvider.automatic.ask(request) else {
      throw EnclaveError(.authenticationRequired, message, hint: "Pass it with \(file.name), or let a terminal ask.")
    }
    return secret
  }

  /// The key that `-k` names, refused now if it is not for `usage`, and not after a long input has been read.
  func key(for usage: KeyUsage) throws -> EnclaveKey {
    if usage == .agree { Startup.warmUpLibcrypto() }
    let key = try enclave().keys.load(value(of: .key))
    try key.require(usage)
    return key
  }

  func publicKeyFile() throws -> P256PublicKey {
    try Input(value(of: .publicKey)).parse { try P256PublicKey(parsing: $0) }
  }

  func hash() throws -> HashAlgorithm { try choice(.hash, HashAlgorithm.init(name:)) ?? .sha256 }

  /// The value of `--digest`. Its length has to fit `--hash`, or without that flag any known hash.
  func digest() throws -> [UInt8]? {
    guard let digest = try bytes(.digest) else { return nil }
    let lengths = (has(.hash) ? [try hash()] : HashAlgorithm.all).map(\.digestLength)
    guard lengths.contains(digest.count) else {
      let expected = lengths.map { String($0) }.listed(joiner: "or")
      throw path.usageError("--digest must be \(expected) bytes long, not \(digest.count).")
    }
    return digest
  }

  func algorithm(_ parameter: Parameter) throws -> ECIESAlgorithm? {
    try value(
      of: parameter, expected: "one of Apple's ECIES names, such as \(ECIESAlgorithm.default)",
      ECIESAlgorithm.init(name:))
  }

  var mayPrompt: Bool { !has(.noPrompt) && Environment.allowsPrompts }

  /// Warns if nobody could type a new secret that came from a file.
  func warnIfUntypable(_ secret: SecretBytes?, as kind: CredentialRequest.Kind) {
    if let obstacle = secret?.obstacleToTyping { Untypable.report(kind, obstacle, isQuiet: has(.json)) }
  }

  func secret(_ flag: Parameter) throws -> SecretBytes? { try self[flag].map { try secret(flag, at: $0) } }

  func secret(_ flag: Parameter, at path: String) throws -> SecretBytes {
    try concealing(path, givenTo: flag) { try Files.readSecret(Input.path(for: path)) }
  }

  /// The command's input, where that is a secret.
  func secretInput() throws -> Input {
    let path = self[.input] ?? "-"
    return try concealing(path, givenTo: .input) { try Input(path) }
  }

  /// What names no file may be the secret itself, so the usual message, which quotes it, will not do.
  private func concealing<Value>(_ path: String, givenTo parameter: Parameter, _ open: () throws -> Value) throws
    -> Value
  {
    do {
      return try open()
    } catch  where (try? Files.exists(path)) != true && path != "-" {
      let (given, kind) = parameter.kind == .operand ? ("as", "operand") : ("to", "flag")
      throw EnclaveError(
        (error as? EnclaveError)?.code ?? .inputOutput,
        "The file given \(given) \(parameter.name) cannot be found or reached.",
        hint: "That \(kind) takes the name of a file that holds the secret, not the secret itself.")
    }
  }
}
