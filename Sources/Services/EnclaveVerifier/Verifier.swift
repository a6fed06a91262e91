// EnclaveVerifier: the server's side of enrollment and signed requests. It needs no TPM.

import EnclaveCoding
@_exported import EnclaveCrypto
import EnclaveSystem
import FoundationEssentials

/// The server's side of enrollment. It needs no TPM.
///
/// A refusal is an `EnclaveError` with a `refusal`, and changes nothing: it spends neither an OTP nor a challenge.
public struct Verifier: Sendable {
  let storage: any RegistryStorage
  let lastPruned: Monitor<Int64?> = Monitor(nil)
  var registryKey: RegistryKey?
  /// Set if making this verifier gave the registry its key.
  package var newlyEncryptedCount: Int?
  package var now: @Sendable () -> Date = { Date.now }

  /// Makes a verifier. Any number of them may share one storage.
  public init(storage: any RegistryStorage) { self.storage = storage }

  /// The enrollments of one account or of all, expired and revoked ones included, by account and then by age.
  ///
  /// Throws if one cannot be read. ``listing(matching:after:limit:)`` gives the rest.
  public func enrollments(account: String? = nil) async throws -> [Enrollment] {
    let account = try account.map(Account.init(_:))
    return try await storage.all(Enrollment.self).listed(for: account)
  }
}

/// Whose a key or a token is. Names are compared byte for byte.
struct Account: Equatable, Sendable {
  private static let maximumLength: Int = 256

  let name: String

  init(_ name: String) throws {
    guard (1...Self.maximumLength).contains(name.utf8.count), name.printable.utf8.elementsEqual(name.utf8) else {
      throw EnclaveError(
        .invalidArgument, "An account's name has 1 to \(Self.maximumLength) bytes, and no control characters.")
    }
    self.name = name
  }

  /// For a name that was checked when it was stored.
  init(stored name: String) { self.name = name }

  static func == (first: Self, second: Self) -> Bool { first.name.utf8.elementsEqual(second.name.utf8) }

  /// What the registry files it under.
  func digest() throws -> String { try HashAlgorithm.sha256.hash(Array(name.utf8)).hex }
}

// An account is stored once it has had an enrollment, and from then on an OTP alone cannot vouch for it.
extension Account: Stored {
  static let prefix: String = "account"
  static let remedy: (hint: String, cause: EnclaveError.Cause?) = ("The account's next enrollment mends it.", nil)

  init(taking fields: inout Fields) throws { self.init(stored: try fields.takeText(1)) }

  func fields() -> Fields {
    var fields = Fields()
    fields.put(1, text: name)
    return fields
  }
}
