import EnclaveCrypto

/// Whom a signature is meant for. It is compared byte for byte, and never read as a URL.
package struct Audience: Equatable, Sendable {
  private static let maximumLength: Int = 2048

  package let text: String

  package init(_ text: String) throws {
    guard (1...Self.maximumLength).contains(text.utf8.count) else {
      throw EnclaveError(
        .invalidArgument, "An audience has 1 to \(Self.maximumLength) bytes.", hint: "Use the server's URL.")
    }
    self.text = text
  }

  package static func == (first: Self, second: Self) -> Bool { first.text.utf8.elementsEqual(second.text.utf8) }
}
