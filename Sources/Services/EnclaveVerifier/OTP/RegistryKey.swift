import EnclaveCoding
import FoundationEssentials

extension Verifier {
  /// Makes a verifier that keeps the AES keys of OTP tokens encrypted. The first to be given a key converts the tokens
  /// that are there, and from then on the registry takes no other. Without it no OTP can be checked, so keep a copy.
  ///
  /// - Parameters:
  ///   - storage: The registry.
  ///   - registryKey: At least 16 random bytes, which are kept apart from the registry. It is not stretched, and
  ///     white space at its end does not count.
  public init(storage: any RegistryStorage, registryKey: SecretBytes) async throws {
    self.init(storage: storage)
    let key = try RegistryKey(registryKey)
    self.registryKey = key
    // The mark comes first, so that nobody can add a token in clear behind the conversion.
    if try await mark(with: key, isConverted: false) { return }
    var pass = RegistryPass(storage)
    newlyEncryptedCount = try await pass.update(each: StoredToken.self) { try $0.sealed(under: key) }.count
    try pass.finish()
    _ = try await mark(with: key, isConverted: true)
  }

  /// Says whether the tokens have all been converted.
  private func mark(with key: RegistryKey, isConverted: Bool) async throws -> Bool {
    try await Transaction.run(on: storage) { transaction in
      var mark = try await transaction.keyMark(matching: key) ?? RegistryKeyMark(check: key.check)
      mark.isConverted = mark.isConverted || isConverted
      try transaction.put(mark, RegistryKeyMark.name)
      return mark.isConverted
    }
  }
}

struct RegistryKey: Sendable {
  static let missing: EnclaveError = EnclaveError(
    .authenticationRequired, "This registry's tokens are encrypted, and its key was not given.",
    cause: .needsRegistryKey,
    hint: "Give the verifier its registry key.")
  private static let shortest: Int = 16
  private static let saltLength: Int = 16
  private static let purpose: String = "enclave registry token 1"

  private let secret: SecretBytes
  /// Tells this key from another, and nothing more.
  let check: [UInt8]

  init(_ given: SecretBytes) throws {
    // An editor or a paste may have added white space.
    let last = given.withUnsafeBytes { $0.lastIndex { !" \t\r\n".utf8.contains($0) } }
    let secret = given.prefix(last.map { $0 + 1 } ?? 0)
    guard secret.count >= Self.shortest else {
      throw EnclaveError(
        .invalidArgument, "A registry key has at least \(Self.shortest) bytes.",
        hint: "Make one with: openssl rand -base64 32")
    }
    // Its owner is told to delete that file.
    guard (try? TokenCSV.rows(in: secret)) == nil else {
      throw EnclaveError(.invalidArgument, "That is a file of tokens, and not a registry key.")
    }
    self.secret = secret
    check = try KeyDerivation.hmac(.sha256, key: secret, message: Array("enclave registry key 1".utf8))
      .withUnsafeBytes { Array($0) }
  }

  func seal(_ secrets: SecretBytes, of token: OTPToken) throws -> [UInt8] {
    let salt = try randomBytes(count: Self.saltLength)
    return try salt
      + OneTimeKey(from: secret, salt: salt, purpose: Self.purpose).seal(secrets, authenticating: token.binding)
  }

  func open(_ sealed: [UInt8], of token: OTPToken) throws -> SecretBytes {
    let key = try OneTimeKey(from: secret, salt: Array(sealed.prefix(Self.saltLength)), purpose: Self.purpose)
    guard let secrets = try key.open(Array(sealed.dropFirst(Self.saltLength)), authenticating: token.binding) else {
      throw EnclaveError(
        .malformedInput, "The token \(token.id.printable) does not open with the registry's key.",
        hint: "Its record has been changed. Revoke it, and set the token up anew.")
    }
    return secrets
  }
}

extension OTPToken {
  /// So that whoever can write the registry cannot move a token's secrets to another account.
  fileprivate var binding: [UInt8] { Array("\(id)/\(account)".utf8) }
}

/// Says that the registry has a key, and which.
struct RegistryKeyMark: Stored {
  static let prefix: String = "key"
  static let name: String = "tokens"
  static let remedy: (hint: String, cause: EnclaveError.Cause?) = (
    "Delete it, and give the same registry key again.", nil
  )

  let check: [UInt8]
  var isConverted: Bool = false

  func fields() -> Fields {
    var fields = Fields()
    fields.put(1, check)
    fields.put(2, isConverted ? [] : nil)
    return fields
  }
}

extension RegistryKeyMark {
  init(taking fields: inout Fields) throws {
    self.init(check: try fields.take(1), isConverted: fields.takeIfPresent(2) != nil)
  }
}

extension Transaction {
  /// Nil if the registry has no key. If it has, `key` must be it.
  mutating func keyMark(matching key: RegistryKey?) async throws -> RegistryKeyMark? {
    guard let mark = try await get(RegistryKeyMark.self, RegistryKeyMark.name) else { return nil }
    guard let key else { throw RegistryKey.missing }
    guard key.check == mark.check else {
      throw EnclaveError(
        .authenticationFailed, "That is not this registry's key.", hint: "Give the one that it was first given.")
    }
    return mark
  }
}
