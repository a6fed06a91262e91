import EnclaveCoding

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

  init(taking fields: inout Fields) throws { self.init(stored: try fields.takeText(1)) }

  func fields() -> Fields {
    var fields = Fields()
    fields.put(1, text: name)
    return fields
  }
}
