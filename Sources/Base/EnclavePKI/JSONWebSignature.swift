import EnclaveCoding
import EnclaveCrypto
import FoundationEssentials

/// A JWS in compact form (RFC 7515) whose signature has not been checked yet.
package struct JSONWebSignature: Sendable {
  package static let algorithm: String = "ES256"
  private static let longestHeader: Int = 32 << 10

  package let header: JSONObject
  package let payload: Data
  /// SHA-256 of the text that the signature covers.
  private let digest: [UInt8]
  private let signature: P256Signature?

  /// White space, a byte-order mark and UTF-16 make no difference.
  package init(parsing input: Data) throws {
    let malformed = EnclaveError(
      .malformedInput, "It is not a JSON Web Signature in compact form.",
      hint: "That is three pieces of base64url with dots between. It may have been cut short.")
    let text = InputText(input).withoutSpace
    guard let first = text.find("."), let second = text.find(".", from: first.upperBound),
      first.lowerBound <= Self.longestHeader,
      let header = text[0..<first.lowerBound].decoded(as: .base64),
      let payload = text[first.upperBound..<second.lowerBound].decoded(as: .base64),
      case let last = text[second.upperBound..<text.bytes.count], let signature = last.decoded(as: .base64)
    else { throw malformed }
    self.header = try JSONObject(parsing: header)
    self.payload = payload
    digest = try HashAlgorithm.sha256.hash(text[0..<second.lowerBound].bytes)
    let isCanonical = signature.count == 64 && TextEncoding.base64url.encode(signature).elementsEqual(last.bytes)
    self.signature = isCanonical ? try P256Signature(rawRepresentation: signature) : nil
  }

  /// Always checks ES256, whatever the header claims.
  package func isSigned(by key: P256PublicKey) -> Bool {
    signature.map { key.isValidSignature($0, forDigest: digest) } ?? false
  }

  /// A JWS that lacks only its signature.
  package struct Draft: Sendable {
    private static let dot: [UInt8] = [UInt8(ascii: ".")]

    package let digest: [UInt8]
    private let signed: [UInt8]

    /// Adds `alg`, `typ` and `kid` to the header, unless it has them.
    package init(type: String, key: P256PublicKey, header: JSONObject = JSONObject(), payload: some DataProtocol) throws
    {
      var header = header
      for (name, value) in [("alg", algorithm), ("typ", type), ("kid", key.thumbprint)] {
        header.fillIn(name, .string(value))
      }
      signed = TextEncoding.base64url.encode(header.text) + Self.dot + TextEncoding.base64url.encode(payload)
      digest = try HashAlgorithm.sha256.hash(signed)
    }

    package func text(with signature: P256Signature) -> String {
      String(decoding: signed + Self.dot + TextEncoding.base64url.encode(signature.rawRepresentation), as: UTF8.self)
    }
  }
}
