// swift-format-ignore-file: AlwaysUseLowerCamelCase

import EnclaveCrypto
import EnclaveKeychain
import Foundation
import TPMEnclave

/// A P-256 key: a private one in the TPM or in software, or a public one.
public final class SecKey: NSObject, @unchecked Sendable {
  enum Material {
    case enclave(EnclaveKey)
    case software(SoftwareP256Key)
    case publicHalf(P256PublicKey)
  }

  static let bits: Int64 = 256
  private static let ellipticCurve: Int64 = 73
  private static let rsa: Int64 = 42
  private static let pointLength: Int = 65

  let material: Material
  let attributes: [String: AttributeValue]
  let label: String
  /// As they were asked for. For a key in software, they guard only its item.
  let rules: AccessControl
  let prompting: Prompting

  init(
    _ material: Material, attributes given: [String: AttributeValue] = [:], label: String = "",
    rules: AccessControl? = nil,
    _ prompting: Prompting = Prompting()
  ) throws {
    var usual = Self.usualAttributes(isPrivate: material.isPrivate)
    usual["klbl"] = .bytes(try material.publicKey.applicationLabel)
    if case .enclave = material { usual["tkid"] = .text(kSecAttrTokenIDSecureEnclave.plain) }
    self.material = material
    attributes = usual.merging(given) { $1 }
    self.label = label
    self.rules = try rules ?? AccessControl([], accessibility: .whenUnlocked)
    self.prompting = prompting
  }

  /// Nil for bytes that are no P-256 key, such as a symmetric one.
  convenience init?(_ item: Keychain.Item, value: SecretBytes?, _ prompting: Prompting) throws {
    guard let material = item.details.isTPMKey ? .enclave(item.key) : try? value.map(Self.material(from:)) else {
      return nil
    }
    try self.init(material, attributes: item.details.attributes, label: item.label, rules: item.wantedRules, prompting)
  }

  /// Its kind and thumbprint.
  public override var description: String {
    "<SecKey \(material.isPrivate ? "private" : "public") P-256 \(material.publicKey.thumbprint)>"
  }

  /// The same for both halves of a key.
  public override var hash: Int { material.publicKey.hashValue }

  /// Whether the other is the same half of the same key.
  public override func isEqual(_ object: Any?) -> Bool {
    guard let other = (object as? SecKey)?.material else { return false }
    return other.publicKey == material.publicKey && other.isPrivate == material.isPrivate
  }

  /// What finds its item.
  var identity: [String: AttributeValue] { attributes.filter { ["kcls", "klbl"].contains($0.key) } }

  /// X9.63: the point, and after it the scalar of a private key.
  func externalRepresentation() throws -> SecretBytes {
    switch material {
    case .enclave: throw Failure.cannotLeaveTPM
    case .software(let key): SecretBytes(key.publicKey.point) + key.scalar
    case .publicHalf(let key): SecretBytes(key.point)
    }
  }

  fileprivate static func material(from bytes: SecretBytes) throws -> Material {
    let point = try? bytes.prefix(pointLength).withUnsafeBytes { try P256PublicKey(x963Representation: $0) }
    if let point, bytes.count == pointLength { return .publicHalf(point) }
    guard bytes.count == pointLength + 32, let key = try? SoftwareP256Key(scalar: bytes.dropFirst(pointLength)),
      key.publicKey == point
    else { throw Failure.parameter("The data is not a P-256 key in the form of ANSI X9.63.") }
    return .software(key)
  }

  fileprivate static func usualAttributes(isPrivate: Bool) -> [String: AttributeValue] {
    let (ifPrivate, ifPublic): (Int64, Int64) = isPrivate ? (1, 0) : (0, 1)
    let numbers = [
      "kcls": ifPrivate, "type": ellipticCurve, "bsiz": bits, "esiz": bits, "sign": ifPrivate, "decr": ifPrivate,
      "drve": ifPrivate, "unwp": ifPrivate, "vrfy": ifPublic, "encr": ifPublic, "wrap": ifPublic,
    ]
    return numbers.mapValues(AttributeValue.integer)
  }

  static func refuseOtherAlgorithms(in attributes: [String: AttributeValue]) throws {
    if attributes["type"] == .integer(rsa) { throw Failure.lacking("RSA") }
    guard attributes["type"] == .integer(ellipticCurve), case .integer(let size)? = attributes["bsiz"], size != bits
    else {
      return
    }
    throw Failure.lacking("A curve of \(size) bits")
  }

  fileprivate static func requireP256(_ attributes: [String: AttributeValue]) throws {
    try refuseOtherAlgorithms(in: attributes)
    guard case .integer(let type)? = attributes["type"] else {
      throw Failure.parameter("A key needs a kSecAttrKeyType.")
    }
    guard type == ellipticCurve else { throw Failure.lacking("The type of key \(type)") }
  }
}

extension SecKey.Material {
  var publicKey: P256PublicKey {
    switch self {
    case .enclave(let key): key.publicKey
    case .software(let key): key.publicKey
    case .publicHalf(let key): key
    }
  }

  var isPrivate: Bool { if case .publicHalf = self { false } else { true } }
}

extension Failure {
  static let cannotLeaveTPM: Failure = Failure(errSecUnimplemented, "A key in the TPM cannot be exported.")
}

/// What a call says of one half of a new key.
private struct KeyHalf {
  let isPermanent: Bool
  let prompting: Prompting
  let rules: AccessControl
  let group: String?
  let label: String
  var attributes: [String: AttributeValue]

  init(_ given: Parameters) throws {
    var parameters = given
    _ = parameters.take(kSecAttrKeyClass)
    isPermanent = try parameters.flag(kSecAttrIsPermanent) ?? false
    prompting = try Prompting(taking: &parameters)
    rules = try parameters.accessControl()
    group = try parameters.text(kSecAttrAccessGroup)
    label = try parameters.text(kSecAttrLabel) ?? ""
    parameters.dropAllButAttributesOfKeys()
    attributes = try parameters.attributes(of: .key)
    try SecKey.requireP256(attributes)
  }

  func key(_ material: SecKey.Material) throws -> SecKey {
    try SecKey(material, attributes: attributes, label: label, rules: rules, prompting.forKey)
  }

  @discardableResult
  func store(_ draft: ItemDraft) throws -> Keychain.Item {
    var (draft, enclave) = (draft, try Enclave.ambient)
    draft.group = group
    draft.label = label
    return try Keychain.Blocking(ofAppIn: enclave).add(draft, context: prompting.context(in: enclave))
  }

  /// The key, and its item if it is permanent.
  func makePrivateKey() throws -> (SecKey, Keychain.Item?) {
    guard let token = attributes["tkid"] else {
      let key = try key(.software(SoftwareP256Key()))
      return (key, isPermanent ? try store(ItemDraft(key, attributes: [:], rules: nil)) : nil)
    }
    guard token == .text(kSecAttrTokenIDSecureEnclave.plain) else {
      throw Failure.lacking("Another token than the Secure Enclave")
    }
    if isPermanent {
      let all = SecKey.usualAttributes(isPrivate: true).merging(attributes) { $1 }.merging(["perm": .integer(1)]) { $1 }
      let item = try store(ItemDraft(.newKey, .key, attributes: all, rules: rules))
      return (
        try SecKey(
          .enclave(item.key), attributes: item.details.attributes, label: label, rules: rules, prompting.forKey), item
      )
    }
    let enclave = try Enclave.ambient
    let onDevice = try Keychain.Blocking(ofAppIn: enclave).rulesOnDevice(for: rules)
    return (
      try key(.enclave(enclave.blocking.createKey(accessControl: onDevice, context: prompting.context(in: enclave)))),
      nil
    )
  }
}

private func makeKeyPair(_ dictionary: CFDictionary) throws -> (publicHalf: SecKey, privateHalf: SecKey) {
  var common = try Parameters(dictionary)
  let (forPrivate, forPublic) = (
    try common.take(kSecPrivateKeyAttrs).map(Parameters.init), try common.take(kSecPublicKeyAttrs).map(Parameters.init)
  )
  let privateHalf = try KeyHalf(common.overridden(by: forPrivate))
  // A public key needs no guard, and Apple stores that of a token's key only where it is asked for by itself.
  _ = common.take(kSecAttrAccessControl)
  if privateHalf.attributes["tkid"] != nil { _ = common.take(kSecAttrIsPermanent) }
  var publicHalf = try KeyHalf(common.overridden(by: forPublic))
  publicHalf.attributes["tkid"] = nil

  let (privateKey, item) = try privateHalf.makePrivateKey()
  let publicKey = try publicHalf.key(.publicHalf(privateKey.material.publicKey))
  do {
    if publicHalf.isPermanent { try publicHalf.store(ItemDraft(publicKey, attributes: [:], rules: nil)) }
  } catch {
    if let item { _ = try? Keychain.Blocking(ofAppIn: .ambient).delete(ItemQuery(reference: item.details.reference)) }
    throw error
  }
  return (publicKey, privateKey)
}

/// Makes a key: in the TPM if it has the Secure Enclave's token ID, and otherwise in software.
public func SecKeyCreateRandomKey(_ parameters: CFDictionary, _ error: UnsafeMutablePointer<Unmanaged<CFError>?>?)
  -> SecKey?
{
  Failure.reporting(to: error) { try makeKeyPair(parameters).privateHalf }
}

/// The older form of `SecKeyCreateRandomKey`.
public func SecKeyGeneratePair(
  _ parameters: CFDictionary, _ publicKey: UnsafeMutablePointer<SecKey?>?, _ privateKey: UnsafeMutablePointer<SecKey?>?
) -> OSStatus {
  Failure.status {
    let pair = try makeKeyPair(parameters)
    publicKey?.pointee = pair.publicHalf
    privateKey?.pointee = pair.privateHalf
  }
}

/// Reads a public key, or a private one for use in software, in the form of ANSI X9.63.
public func SecKeyCreateWithData(
  _ keyData: CFData, _ attributes: CFDictionary, _ error: UnsafeMutablePointer<Unmanaged<CFError>?>?
) -> SecKey? {
  Failure.reporting(to: error) {
    var parameters = try Parameters(attributes)
    let half = try KeyHalf(parameters)
    guard half.attributes["tkid"] == nil else { throw Failure.lacking("Putting a key into the TPM") }
    let material = try SecKey.material(from: SecretBytes(Data(referencing: keyData)))
    guard try (parameters.take(kSecAttrKeyClass, as: Parameters.integer) ?? 0) == (material.isPrivate ? 1 : 0) else {
      throw Failure.parameter("The data is not of that kSecAttrKeyClass.")
    }
    return try half.key(material)
  }
}

/// The public half of a key. This needs no TPM.
public func SecKeyCopyPublicKey(_ key: SecKey) -> SecKey? { try? SecKey(.publicHalf(key.material.publicKey)) }

/// A key in the form of ANSI X9.63. One that is in the TPM is refused.
public func SecKeyCopyExternalRepresentation(_ key: SecKey, _ error: UnsafeMutablePointer<Unmanaged<CFError>?>?)
  -> CFData?
{
  Failure.reporting(to: error) { try key.externalRepresentation().asData }
}

/// A key's attributes, with its data unless it is in the TPM.
public func SecKeyCopyAttributes(_ key: SecKey) -> CFDictionary? {
  var attributes = key.attributes.mapValues(\.object)
  attributes[kSecClass.plain] = kSecClassKey
  attributes[kSecAttrKeyType.plain] = kSecAttrKeyTypeECSECPrimeRandom
  attributes[kSecAttrKeyClass.plain] = key.material.isPrivate ? kSecAttrKeyClassPrivate : kSecAttrKeyClassPublic
  attributes[kSecAttrLabel.plain] = key.label.isEmpty ? nil : NSString(string: key.label)
  attributes[kSecValueData.plain] = try? key.externalRepresentation().asData
  if case .enclave = key.material { attributes[kSecAttrAccessControl.plain] = SecAccessControl(key.rules) }
  return attributes as NSDictionary
}

/// The length of a coordinate, in bytes.
public func SecKeyGetBlockSize(_ key: SecKey) -> Int { Int(SecKey.bits / 8) }

extension SecretBytes {
  /// Apple's API hands out memory that is not wiped.
  var asData: NSData { withUnsafeBytes { NSData(bytes: $0.baseAddress, length: $0.count) } }
}
