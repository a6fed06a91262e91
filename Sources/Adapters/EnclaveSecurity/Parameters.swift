import EnclaveCoding
import EnclaveCrypto
import EnclaveKeychain
import Foundation
import TPMEnclave

/// A caller's dictionary, converted once. Each entry is taken out as it is understood.
struct Parameters {
  private(set) var values: [String: Any] = [:]

  init(_ dictionary: Any) throws {
    let pairs: [(Any, Any)]? =
      (dictionary as? NSDictionary)?.map { ($0.key, $0.value) }
      ?? (dictionary as? [AnyHashable: Any])?.map { ($0.base, $1) }
    guard let pairs else { throw Failure.parameter("A dictionary was expected.") }
    for (key, value) in pairs {
      guard let name = Self.text(key) ?? (key as? SecKeyKeyExchangeParameter)?.rawValue.plain else {
        throw Failure.parameter("A dictionary has a key that is not text.")
      }
      values[name] = Self.unwrapped(value)
      // Left out, it would widen a query, or drop a guard.
      guard values[name] != nil || ["u_", "r_", "agrp"].contains(where: name.hasPrefix) else {
        throw Failure.parameter("The value of \"\(name)\" is nil.")
      }
    }
  }

  /// These, with `other` in place of any that both have.
  func overridden(by other: Parameters?) -> Parameters {
    var merged = self
    merged.values.merge(other?.values ?? [:]) { $1 }
    return merged
  }

  /// Programs make keys with the dictionary of a query, or with another key's attributes.
  mutating func dropAllButAttributesOfKeys() {
    values = values.filter { ItemDetails.Kind.key.attributeNames.contains($0.key) }
  }

  mutating func take(_ key: CFString) -> Any? { values.removeValue(forKey: key.plain) }

  mutating func take<Value>(_ key: CFString, as convert: (Any) -> Value?) throws -> Value? {
    guard let given = take(key) else { return nil }
    guard let value = convert(given) else { throw Failure.parameter("The value of \"\(key)\" has the wrong type.") }
    return value
  }

  mutating func text(_ key: CFString) throws -> String? { try take(key, as: Self.text) }
  mutating func flag(_ key: CFString) throws -> Bool? { try take(key, as: Self.integer).map { $0 != 0 } }
  mutating func data(_ key: CFString) throws -> Data? { try take(key, as: Self.data) }

  /// All that is left, as the attributes of an item of `kind`.
  func attributes(of kind: ItemDetails.Kind) throws -> [String: AttributeValue] {
    var attributes: [String: AttributeValue] = [:]
    for (name, value) in values where !Self.ignored.contains(name) {
      guard kind.attributeNames.contains(name) else {
        if ["m_", "u_", "r_", "v_"].contains(where: name.hasPrefix) {
          throw Failure.lacking("The parameter \"\(name)\"")
        }
        throw Failure(errSecNoSuchAttr, "A \(kind.name) item has no attribute \"\(name)\".")
      }
      let isNumber = Self.numbers.contains(name) || (kind == .key && name == kSecAttrKeyType.plain)
      guard let converted = isNumber ? Self.integer(value).map(AttributeValue.integer) : AttributeValue(value) else {
        throw Failure.parameter("The value of \"\(name)\" has the wrong type.")
      }
      attributes[name] = converted
    }
    return attributes
  }

  /// The dates are among them because programs pass a result back as a query.
  private static let ignored: Set<String> = ["cdat", "mdat", "nleg", "private", "public"]
  private static let numbers: Set<String> = Set(
    "sync port invi nega kcls perm bsiz esiz sens extr encr decr drve sign vrfy wrap unwp".split(separator: " ").map(
      String.init))

  /// An optional inside `Any` arrives as itself, or as NSNull.
  private static func unwrapped(_ value: Any) -> Any? {
    let mirror = Mirror(reflecting: value)
    if mirror.displayStyle == .optional { return mirror.children.first.flatMap { unwrapped($0.value) } }
    return value is NSNull ? nil : value
  }

  static func text(_ value: Any) -> String? { value as? String ?? (value as? NSString)?.plain }

  static func data(_ value: Any) -> Data? {
    value as? Data ?? (value as? NSData).map { Data(referencing: $0) } ?? (value as? [UInt8]).map { Data($0) }
  }

  /// Apple's constants for classes and types of key are digits in text.
  static func integer(_ value: Any) -> Int64? {
    if let text = text(value) { return Int64(text) }
    return (value as? any BinaryInteger).flatMap { Int64(exactly: $0) } ?? (value as? Bool).map { $0 ? 1 : 0 }
      ?? (value as? NSNumber)?.int64Value
  }
}

extension AttributeValue {
  fileprivate init?(_ value: Any) {
    let converted: AttributeValue? =
      Parameters.text(value).map(Self.text) ?? Parameters.data(value).map { .bytes(Array($0)) }
      ?? (value as? Date).map { .date($0.milliseconds) } ?? Parameters.integer(value).map(Self.integer)
    guard let converted else { return nil }
    self = converted
  }

  var object: NSObject {
    switch self {
    case .text(let text): NSString(string: text)
    case .bytes(let bytes): NSData(data: Data(bytes))
    case .integer(let number): NSNumber(value: number)
    case .date(let time): NSDate(timeIntervalSince1970: Date(milliseconds: time).timeIntervalSince1970)
    }
  }
}

extension ItemDetails.Kind {
  init(className: String) throws {
    switch className {
    case kSecClassGenericPassword.plain: self = .genericPassword
    case kSecClassInternetPassword.plain: self = .internetPassword
    case kSecClassKey.plain: self = .key
    case kSecClassCertificate.plain: throw Failure.lacking("The class of certificates")
    case kSecClassIdentity.plain: throw Failure.lacking("The class of identities")
    default: throw Failure.parameter("There is no class \"\(className)\".")
    }
  }

  var className: CFString {
    self == .key ? kSecClassKey : self == .internetPassword ? kSecClassInternetPassword : kSecClassGenericPassword
  }

  fileprivate var attributeNames: [String] {
    let password = "desc icmt crtr type invi nega acct"
    let own =
      switch self {
      case .genericPassword: "\(password) svce gena"
      case .internetPassword: "\(password) sdmn srvr ptcl atyp port path"
      case .key: "kcls klbl atag perm crtr type bsiz esiz sens extr encr decr drve sign vrfy wrap unwp"
      case .keyring: ""
      }
    return "sync vwht tkid \(own)".split(separator: " ").map(String.init)
  }
}

/// An `LAContext`, which is in the module above this one.
package protocol AuthenticationSource: AnyObject, Sendable {
  var isInteractionAllowed: Bool { get }
  /// A context for one operation, which shares this one's answers.
  func context(in enclave: Enclave, reason: String?, mayPrompt: Bool) throws -> AuthenticationContext
}

/// How a call, or the key that it gave, asks the user.
struct Prompting: Sendable {
  private var source: (any AuthenticationSource)?
  private var reason: String?
  private var allowsInteraction: Bool = true
  /// Whether an item that would ask is left out.
  private(set) var skipsGuardedItems: Bool = false

  init() {}

  init(taking parameters: inout Parameters) throws {
    source = try parameters.take(kSecUseAuthenticationContext) { $0 as? any AuthenticationSource }
    reason = try parameters.text(kSecUseOperationPrompt)
    let mode = try parameters.text(kSecUseAuthenticationUI) ?? kSecUseAuthenticationUIAllow.plain
    guard
      [kSecUseAuthenticationUIAllow, kSecUseAuthenticationUIFail, kSecUseAuthenticationUISkip].contains(where: {
        $0.plain == mode
      })
    else { throw Failure.parameter("kSecUseAuthenticationUI has no such value.") }
    allowsInteraction =
      try parameters.flag(kSecUseNoAuthenticationUI) != true && mode == kSecUseAuthenticationUIAllow.plain
    skipsGuardedItems = mode == kSecUseAuthenticationUISkip.plain
  }

  var mayPrompt: Bool { allowsInteraction && source?.isInteractionAllowed != false }

  /// For the key that a query gave. That the query itself might not ask does not bind the key.
  var forKey: Prompting { Prompting(source: source, reason: reason) }

  private init(source: (any AuthenticationSource)?, reason: String?) {
    self.source = source
    self.reason = reason
  }

  func context(in enclave: Enclave) throws -> AuthenticationContext {
    try source?.context(in: enclave, reason: reason, mayPrompt: mayPrompt)
      ?? AuthenticationContext(reason: reason, credentials: mayPrompt ? enclave.implicitCredentials : .none)
  }
}
