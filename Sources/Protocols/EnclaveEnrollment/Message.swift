// EnclaveEnrollment: the messages that a client and a verifier exchange, to enrol a key and then to sign requests with
// it.

import EnclaveCoding
import EnclaveCrypto
import FoundationEssentials

/// The frame of each enrollment message: a JSON object with a type and a version. See docs/reference/formats.md.
package struct Message: Sendable {
  package static let maximumLength: Int = 64 << 10
  package static let tooLarge: EnclaveError = EnclaveError(
    .inputTooLarge, "The message is over the limit of 64 KiB.", hint: "Check that this is the right file.")
  static let version: Int64 = 1

  private(set) var members: JSONObject

  init(_ members: JSONObject = JSONObject()) { self.members = members }

  /// An empty message. `kind` is `request`, `challenge` or `response`.
  init(kind: String) throws {
    self.init()
    try put("type", "enclave-enrollment-\(kind)")
    try put("version", number: Self.version)
  }

  /// Runs `read` on a message of that kind, and names it in what goes wrong.
  static func reading<Value>(_ input: Data, kind: String, from source: String, _ read: (Message) throws -> Value) throws
    -> Value
  {
    try namingFaults(in: "the enrollment \(kind)") {
      guard input.count <= maximumLength else { throw tooLarge }
      guard !input.isEmpty else {
        throw EnclaveError(.malformedInput, "It is empty.", hint: "Check that `\(source)` succeeded.")
      }
      let message = Message(try JSONObject(parsing: input))
      guard message.members.string("type") == "enclave-enrollment-\(kind)" else {
        throw EnclaveError(.malformedInput, "It is some other JSON.", hint: "Give the output of `\(source)`.")
      }
      try message.requireKnownVersion()
      return try read(message)
    }
  }

  var encoded: Data { Data(members.text) }

  func requireKnownVersion() throws {
    guard let version = members.integer("version"), version > 0 else { throw Self.unusable("version") }
    try requireKnown(version: version, upTo: Self.version)
  }

  mutating func put(_ name: String, _ text: String?) throws { if let text { members.fillIn(name, .string(text)) } }

  mutating func put(_ name: String, bytes: [UInt8]?) throws { try put(name, bytes.map(TextEncoding.base64url.string)) }

  mutating func put(_ name: String, number: Int64) throws { try put(name, json: String(number)) }

  mutating func put(_ name: String, json: String) throws { try members.fillIn(name, json: json) }

  /// `convert` gives nil, or throws, for a value that will not do.
  func value<Value>(_ name: String, _ convert: (String) throws -> Value?) throws -> Value {
    guard let text = members.string(name), let value = try? convert(text) else { throw Self.unusable(name) }
    return value
  }

  func binary<Value>(_ name: String, _ convert: ([UInt8]) throws -> Value?) throws -> Value {
    try value(name) { try [UInt8](base64: $0).flatMap(convert) }
  }

  func binaryIfPresent<Value>(_ name: String, _ convert: ([UInt8]) throws -> Value?) throws -> Value? {
    members.has(name) ? try binary(name, convert) : nil
  }

  func bytes(_ name: String, count: Int? = nil) throws -> [UInt8] {
    try binary(name) { count == nil || $0.count == count ? $0 : nil }
  }

  func otp() throws -> TypedOTP? {
    members.has("otp") ? try value("otp") { try TypedOTP(parsing: SecretBytes($0)) } : nil
  }

  /// An assertion, in the JSON that browsers send. Only a verifier reads further.
  func passkey() throws -> Data? {
    guard members.has("passkey") else { return nil }
    guard let assertion = members.object("passkey") else { throw Self.unusable("passkey") }
    return Data(assertion.text)
  }

  mutating func put(passkey: Data?) throws {
    guard let passkey else { return }
    guard passkey.count <= Self.maximumLength else { throw Self.tooLarge }
    try put("passkey", json: String(decoding: JSONObject(parsing: passkey).text, as: UTF8.self))
  }

  static func unusable(_ name: String) -> EnclaveError {
    EnclaveError(
      .malformedInput, "Its member \"\(name)\" is missing or malformed.", hint: "Pass it on exactly as it was written.")
  }
}
