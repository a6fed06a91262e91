import EnclaveLocalAuthentication
import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import TPMEnclave
import Testing

typealias Query = [CFString: Any]

func + (first: Query, second: Query) -> Query { first.merging(second) { $1 } }

/// How an app reaches its keys.
enum Route: CaseIterable { case tpm, agent }

/// A TPM with an app on it, and a user who answers each question for a secret with `answer`.
final class Device: Sendable {
  let tpm: SoftwareTPM
  private let user = Monitor<(answer: String?, questions: Int)>(("right", 0))

  init() throws { tpm = try SoftwareTPM() }

  /// Nil cancels.
  var answer: String? {
    get { user.withLock { $0.answer } }
    set { user.withLock { $0.answer = newValue } }
  }
  var questions: Int { user.withLock { $0.questions } }

  private var credentials: CredentialProvider {
    .system { _ in }.or(
      .closure { [user] _ in
        user.withLock {
          $0.questions += 1
          return $0.answer.map { SecretBytes($0) }
        }
      })
  }

  func setPasscode() throws {
    try tpm.enclave.blocking.setPasscode(context: .init(credentials: .fixed(passcode: SecretBytes("right"))))
  }

  func enclave(by route: Route, groups: [String] = []) throws -> Enclave {
    guard route == .tpm else { return try tpm.startAgent(groups: groups, credentials: credentials).enclave }
    var enclave = tpm.enclave
    enclave.implicitCredentials = credentials
    return enclave
  }

  func runApp(by route: Route = .tpm, groups: [String] = [], _ app: () throws -> Void) throws {
    try Enclave.$current.withValue(enclave(by: route, groups: groups), operation: app)
  }
}

func data(_ text: String) -> Data { Data(text.utf8) }

func password(_ account: String, of service: String = "mail") -> Query {
  [kSecClass: kSecClassGenericPassword, kSecAttrService: service, kSecAttrAccount: account]
}

func add(_ item: Query, _ value: String = "value") -> OSStatus {
  SecItemAdd((item + [kSecValueData: data(value)]) as CFDictionary, nil)
}

func update(_ query: Query, _ changes: Query) -> OSStatus {
  SecItemUpdate(query as CFDictionary, changes as CFDictionary)
}

func delete(_ query: Query) -> OSStatus { SecItemDelete(query as CFDictionary) }
func status(of query: Query) -> OSStatus { SecItemCopyMatching(query as CFDictionary, nil) }

func find<Value>(_ query: Query, as: Value.Type, sourceLocation: SourceLocation = #_sourceLocation) throws -> Value {
  var result: CFTypeRef?
  let status = SecItemCopyMatching(query as CFDictionary, &result)
  try #require(status == errSecSuccess, "\(words(for: status))", sourceLocation: sourceLocation)
  return try #require(result as? Value, sourceLocation: sourceLocation)
}

/// An item's value, or else the status in digits.
func read(_ query: Query) -> String {
  var result: CFTypeRef?
  let status = SecItemCopyMatching((query + [kSecReturnData: true]) as CFDictionary, &result)
  return (result as? Data).map { String(decoding: $0, as: UTF8.self) } ?? "\(status)"
}

func attributes(of query: Query) throws -> [[String: Any]] {
  try find(query + [kSecReturnAttributes: true, kSecMatchLimit: kSecMatchLimitAll], as: [[String: Any]].self)
}

func words(for status: OSStatus) -> String { SecCopyErrorMessageString(status, nil) as String? ?? "" }

func control(_ flags: SecAccessControlCreateFlags, _ protection: CFString = kSecAttrAccessibleWhenUnlocked) throws
  -> SecAccessControl
{
  try call { SecAccessControlCreateWithFlags(nil, protection, flags, $0) }
}

typealias ErrorPointer = UnsafeMutablePointer<Unmanaged<CFError>?>

func call<Value>(_ function: (ErrorPointer) -> Value?) throws -> Value {
  var error: Unmanaged<CFError>?
  if let value = function(&error) { return value }
  throw try #require(error?.takeRetainedValue())
}

/// The code of the error that a call gives, or 0.
func code<Value>(of function: (ErrorPointer) -> Value?) -> Int {
  var error: Unmanaged<CFError>?
  return function(&error) == nil ? CFErrorGetCode(error?.takeRetainedValue()) : 0
}

var softwareKey: Query { [kSecAttrKeyType: kSecAttrKeyTypeECSECPrimeRandom, kSecAttrKeySizeInBits: 256] }
var enclaveKey: Query { softwareKey + [kSecAttrTokenID: kSecAttrTokenIDSecureEnclave] }

func makeKey(_ kind: Query, tag: String? = nil, _ more: Query = [:]) throws -> SecKey {
  let stored: Query = tag.map { [kSecAttrIsPermanent: true, kSecAttrApplicationTag: data($0)] } ?? [:]
  return try call { SecKeyCreateRandomKey((kind + [kSecPrivateKeyAttrs: stored + more]) as CFDictionary, $0) }
}

func key(tagged tag: String) -> Query { [kSecClass: kSecClassKey, kSecAttrApplicationTag: data(tag)] }

func findKey(_ tag: String, _ more: Query = [:]) throws -> SecKey {
  try find(key(tagged: tag) + [kSecReturnRef: true] + more, as: SecKey.self)
}

/// 0 if the key makes a signature that its public half takes.
func signing(with key: SecKey) -> Int {
  let (algorithm, message) = (SecKeyAlgorithm.ecdsaSignatureMessageX962SHA256, data("hello") as CFData)
  return code { error -> Bool? in
    guard let signature = SecKeyCreateSignature(key, algorithm, message, error) else { return nil }
    let isValid = SecKeyCopyPublicKey(key).map { SecKeyVerifySignature($0, algorithm, message, signature, nil) }
    #expect(isValid == true)
    return true
  }
}

extension LAContext {
  /// 0 if the user is authenticated.
  func evaluate(_ policy: LAPolicy = .deviceOwnerAuthentication) -> Int {
    let outcome = Monitor<Int?>(nil)
    evaluatePolicy(policy, localizedReason: "pay the rent") { isAuthenticated, error in
      outcome.withLock { $0 = isAuthenticated ? 0 : (error as? LAError)?.errorCode ?? 1 }
    }
    return outcome.wait(until: nil) { $0 } ?? 1
  }

  func obstacle(to policy: LAPolicy) -> LAError.Code? {
    var error: NSError?
    return canEvaluatePolicy(policy, error: &error) ? nil : error.map { LAError(_nsError: $0).code }
  }
}
