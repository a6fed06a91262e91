import Foundation
import LocalAuthentication
import Security

/// A seed in the keychain, encrypted to a key that works only while the user is there.
enum Wallet {
  private static let name: String = "com.example.apple-wallet"
  private static let algorithm: SecKeyAlgorithm = .eciesEncryptionCofactorVariableIVX963SHA256AESGCM

  private static var seedItem: [CFString: Any] {
    [kSecClass: kSecClassGenericPassword, kSecAttrService: name, kSecAttrAccount: "seed"]
  }

  /// Fails with `errSecDuplicateItem` rather than replace a seed.
  static func create() throws {
    var seed = [UInt8](repeating: 0, count: 32)
    try check(SecRandomCopyBytes(kSecRandomDefault, seed.count, &seed))
    let key = try findKey(context: LAContext()) ?? makeKey()
    let publicKey = try unwrap { _ in SecKeyCopyPublicKey(key) }
    var item = seedItem
    item[kSecValueData] = try unwrap { SecKeyCreateEncryptedData(publicKey, algorithm, Data(seed) as CFData, $0) }
    try check(SecItemAdd(item as CFDictionary, nil))
  }

  static func reveal() async throws -> Data {
    let context = LAContext()
    guard let key = try findKey(context: context), let sealed = try find(seedItem, kSecReturnData) as? Data else {
      throw failure(errSecItemNotFound)
    }
    _ = try await context.evaluatePolicy(.deviceOwnerAuthentication, localizedReason: "show your seed")
    return try unwrap { SecKeyCreateDecryptedData(key, algorithm, sealed as CFData, $0) } as Data
  }

  private static func makeKey() throws -> SecKey {
    let protection = kSecAttrAccessibleWhenUnlockedThisDeviceOnly
    let control = try unwrap {
      SecAccessControlCreateWithFlags(nil, protection, [.userPresence, .privateKeyUsage], $0)
    }
    let privateHalf: [CFString: Any] = [
      kSecAttrIsPermanent: true, kSecAttrApplicationTag: Data(name.utf8), kSecAttrAccessControl: control,
    ]
    let attributes: [CFString: Any] = [
      kSecAttrKeyType: kSecAttrKeyTypeECSECPrimeRandom, kSecAttrKeySizeInBits: 256,
      kSecAttrTokenID: kSecAttrTokenIDSecureEnclave, kSecPrivateKeyAttrs: privateHalf,
    ]
    return try unwrap { SecKeyCreateRandomKey(attributes as CFDictionary, $0) }
  }

  private static func findKey(context: LAContext) throws -> SecKey? {
    let query: [CFString: Any] = [
      kSecClass: kSecClassKey, kSecAttrApplicationTag: Data(name.utf8), kSecUseAuthenticationContext: context,
    ]
    // swift-format-ignore: NeverForceUnwrap
    return try find(query, kSecReturnRef) as! SecKey?
  }

  /// Nil only where there is no such item, and never for a fault.
  private static func find(_ query: [CFString: Any], _ wanted: CFString) throws -> CFTypeRef? {
    var result: CFTypeRef?
    let status = SecItemCopyMatching(query.merging([wanted: true]) { $1 } as CFDictionary, &result)
    if status != errSecItemNotFound { try check(status) }
    return result
  }

  private static func unwrap<Value>(_ call: (UnsafeMutablePointer<Unmanaged<CFError>?>) -> Value?) throws -> Value {
    var error: Unmanaged<CFError>?
    guard let value = call(&error) else { throw error?.takeRetainedValue() as Error? ?? failure(errSecParam) }
    return value
  }

  private static func check(_ status: OSStatus) throws { if status != errSecSuccess { throw failure(status) } }

  private static func failure(_ status: OSStatus) -> NSError {
    let words = SecCopyErrorMessageString(status, nil) as String? ?? "Status \(status)"
    return NSError(domain: NSOSStatusErrorDomain, code: Int(status), userInfo: [NSLocalizedDescriptionKey: words])
  }
}
