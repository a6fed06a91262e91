import EnclaveSystem
import EnclaveTPMStructures
import EnclaveTesting
import FoundationEssentials
import TPMEnclave
import Testing

let passcode = SecretBytes("the first passcode")
let newPasscode = SecretBytes("the second passcode")
let password = SecretBytes("the password of one key")
let payload = Data("a payload".utf8)

func context(passcode: SecretBytes? = passcode, new: SecretBytes? = nil, password: SecretBytes? = password)
  -> AuthenticationContext
{
  AuthenticationContext(credentials: .fixed(passcode: passcode, newPasscode: new, password: password))
}

/// A home whose passcode has just been set, and which is therefore unlocked.
struct PasscodeHome {
  let enclave: Enclave
  let indices: PasscodeIndices
  private let runtimeFolder: String

  init(_ enclave: Enclave) throws {
    try enclave.blocking.setPasscode(context: context())
    self.enclave = enclave
    runtimeFolder = try #require(enclave.privateRuntimeDirectory)
    indices = try #require(try enclave.pinnedIndices())
  }

  func key(
    _ flags: AccessControl.Flags = [], _ accessibility: AccessControl.Accessibility = .always, pcrs: Set<Int> = []
  )
    throws -> EnclaveKey
  {
    let control = try AccessControl(flags.union(.privateKeyUsage), accessibility: accessibility, pcrs: pcrs)
    return try enclave.blocking.createKey(accessControl: control, context: context())
  }

  /// A key that needs this token and nothing else.
  func key(for token: PasscodeIndices.Token) throws -> EnclaveKey {
    try key([], token == .unlocked ? .whenUnlocked : .afterFirstUnlock)
  }

  /// What the TPM would know this passcode as.
  func authValue(ofPasscode passcode: SecretBytes) throws -> SecretBytes {
    let record = try Files.read(enclave.home + "/passcode.pem", limit: 1 << 20)
    return try StoredForm.authValue(of: passcode, salt: #require(StoredForm.fields(of: record)[5]).suffix(32))
  }

  /// A passcode's authValue, and copies of the tokens that are held now.
  func knowledge(_ passcode: SecretBytes = passcode) throws -> Knowledge {
    var known = Knowledge().knowing(try authValue(ofPasscode: passcode), of: indices.passcode)
    for token in PasscodeIndices.Token.allCases {
      known.authValues[indices[token].handle] = try StoredForm.token(token, of: indices, in: runtimeFolder)
    }
    return known
  }

  func unlock(_ passcode: SecretBytes = passcode) throws {
    try enclave.blocking.unlock(context: context(passcode: passcode))
  }

  func changePasscode() throws { try enclave.blocking.changePasscode(context: context(new: newPasscode)) }
}

extension Peer {
  /// Signs by the key's first branch.
  func sign(with key: EnclaveKey, _ known: Knowledge) throws -> Outcome {
    try self("sign", with: key.blob, after: known.steps(key.policy))
  }
}
