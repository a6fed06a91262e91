import EnclaveCoding
import EnclaveCrypto
import FoundationEssentials

/// The challenges that bind a passkey's assertion to one key or one request. Either side can work them out.
package enum PasskeyChallenge {
  /// What stands for the origin where no browser took part. No page can claim it.
  package static let ownOrigin: String = "enclave:security-key"
  private static let preambleLength: Int = 8 + 16

  /// The time, random bytes, and a digest of both with the key.
  package static func vouching(for key: P256PublicKey, at time: Date) throws -> [UInt8] {
    try vouching(for: key, preamble: Fields.bytes(of: time.seconds) + randomBytes(count: 16))
  }

  /// When it was made, or nil if it does not vouch for `key`.
  package static func time(of challenge: [UInt8], vouchingFor key: P256PublicKey) throws -> Date? {
    let expected = try vouching(for: key, preamble: Array(challenge.prefix(preambleLength)))
    return challenge == expected ? Date(seconds: Fields.signed(challenge.prefix(8))) : nil
  }

  /// It is good once because the request is.
  package static func approving(_ payload: Data, _ header: RequestHeader, key: P256PublicKey) throws -> [UInt8] {
    let parts = [key.x963Representation, Data(header.audience.text.utf8), Data(header.id.utf8), payload]
    let digests = try parts.flatMap { try HashAlgorithm.sha256.hash($0) }
    return try HashAlgorithm.sha256.hash(
      Array("enclave-passkey-request-v1\0".utf8) + Fields.bytes(of: header.time) + digests)
  }

  /// A relying party's ID, in lower case.
  package static func relyingParty(_ text: String) throws -> String {
    guard (1...253).contains(text.utf8.count),
      text.allSatisfy({ $0.isASCII && ($0.isLetter || $0.isNumber || "-._".contains($0)) })
    else {
      throw EnclaveError(
        .invalidArgument, "A relying party's ID is a domain in ASCII, such as example.org, with no scheme or port.")
    }
    return text.lowercased()
  }

  private static func vouching(for key: P256PublicKey, preamble: [UInt8]) throws -> [UInt8] {
    try preamble
      + HashAlgorithm.sha256.hash(Array("enclave-passkey-enrollment-v1\0".utf8) + preamble + key.x963Representation)
  }
}
