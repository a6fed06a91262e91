import EnclaveCoding
import EnclaveCrypto
import EnclavePKI
import FoundationEssentials

/// What a signed request says about itself. It lies in the JWS's protected header, so the payload can be anything.
package struct RequestHeader: Sendable {
  package static let type: String = "enclave-request+jws"
  package static let maximumPayloadLength: Int = 16 << 20
  package static let payloadTooLarge: EnclaveError = EnclaveError(
    .inputTooLarge, "The payload is over the limit of 16 MiB.", hint: "Sign its hash, and send it separately.")
  /// Room for the longest payload in base64, wrapped.
  package static let maximumRequestLength: Int = 24 << 20
  private static let longestID: Int = 128

  package let audience: Audience
  /// In seconds since 1970.
  package let time: Int64
  package let id: String
  package let otp: TypedOTP?
  package var passkey: Data?

  /// The header of a new request.
  package init(audience: Audience, otp: TypedOTP?) throws {
    self.audience = audience
    self.otp = otp
    time = Date.now.seconds
    id = TextEncoding.base64url.string(try randomBytes(count: 18))
  }

  package init(_ header: JSONObject) throws {
    let message = Message(header)
    try message.requireKnownVersion()
    // RFC 7515, 4.1.11: a reader must refuse extensions that it does not know, and we know none.
    guard !header.has("crit") else { throw EnclaveError(.malformedInput, "Its header demands an extension.") }
    guard let time = header.integer("iat"), (0..<1 << 40).contains(time) else { throw Message.unusable("iat") }
    self.time = time
    audience = try message.value("aud", Audience.init)
    id = try message.value("jti") { (1...Self.longestID).contains($0.utf8.count) ? $0 : nil }
    otp = try message.otp()
    passkey = try message.passkey()
  }

  package func draft(_ payload: Data, key: P256PublicKey) throws -> JSONWebSignature.Draft {
    guard payload.count <= Self.maximumPayloadLength else { throw Self.payloadTooLarge }
    var message = Message()
    try message.put("version", number: Message.version)
    try message.put("aud", audience.text)
    try message.put("iat", number: time)
    try message.put("jti", id)
    try message.put("otp", otp?.text)
    try message.put(passkey: passkey)
    return try JSONWebSignature.Draft(type: Self.type, key: key, header: message.members, payload: payload)
  }
}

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
