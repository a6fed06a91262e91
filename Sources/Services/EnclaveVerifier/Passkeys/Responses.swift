// What a browser gives back from its two ceremonies, parsed and not yet trusted (Web Authentication Level 3, 5.1).

import EnclaveCoding
import EnclaveEnrollment
import FoundationEssentials

/// What both responses have.
struct CredentialResponse {
  static let longestID: Int = 1023

  let id: [UInt8]
  let client: ClientData
  fileprivate let members: JSONObject

  fileprivate init(_ input: Data) throws {
    guard input.count <= Message.maximumLength else { throw Message.tooLarge }
    let credential = try JSONObject(parsing: input)
    guard credential.string("type") == "public-key", let members = credential.object("response") else {
      throw EnclaveError.malformedPasskey("it is some other JSON")
    }
    id = try credential.bytes("id")
    guard try !credential.has("rawId") || credential.bytes("rawId") == id else {
      throw EnclaveError.malformedPasskey("its id and rawId differ")
    }
    self.members = members
    client = try ClientData(members.bytes("clientDataJSON"))
  }
}

struct RegistrationResponse {
  let credential: CredentialResponse
  let authenticator: AuthenticatorData
  let attested: AuthenticatorData.Attested
  let format: String
  let statement: CBOR
  let transports: [String]

  init(parsing input: Data) throws {
    credential = try CredentialResponse(input)
    let object = try CBOR(credential.members.bytes("attestationObject"))
    guard let format = object["fmt"]?.text, let statement = object["attStmt"], statement.pairs != nil,
      let data = object["authData"]?.bytes
    else { throw EnclaveError.malformedPasskey("its attestation object lacks a part") }
    authenticator = try AuthenticatorData(data)
    guard let attested = authenticator.attested, attested.id == credential.id else {
      throw EnclaveError.malformedPasskey("its authenticator data is not for the credential that it names")
    }
    guard (1...CredentialResponse.longestID).contains(attested.id.count) else {
      throw EnclaveError.malformedPasskey("its credential ID is empty, or is over the limit of 1,023 bytes")
    }
    (self.format, self.statement, self.attested) = (format, statement, attested)
    // They are only hints, for the browser to get back.
    let words = (credential.members.strings("transports") ?? []).filter { word in
      (1...32).contains(word.utf8.count) && word.allSatisfy { $0.isASCII && ($0.isLetter || $0 == "-") }
    }
    transports = Array(words.prefix(8))
  }
}

struct AssertionResponse {
  let credential: CredentialResponse
  let authenticator: AuthenticatorData
  let signature: [UInt8]
  let userHandle: [UInt8]?

  init(parsing input: Data) throws {
    credential = try CredentialResponse(input)
    authenticator = try AuthenticatorData(credential.members.bytes("authenticatorData"))
    signature = try credential.members.bytes("signature")
    // Browsers send none as a null, or as an empty string.
    let hasHandle = credential.members.string("userHandle")?.isEmpty == false
    userHandle = hasHandle ? try credential.members.bytes("userHandle") : nil
  }
}

/// What the browser says that it asked for, and on whose behalf.
struct ClientData {
  let hash: [UInt8]
  let type: String
  let challenge: [UInt8]
  let origin: String
  let isCrossOrigin: Bool
  let topOrigin: String?

  fileprivate init(_ bytes: [UInt8]) throws {
    let object = try JSONObject(parsing: bytes)
    guard let type = object.string("type"), let origin = object.string("origin"),
      object.has("crossOrigin") == (object.bool("crossOrigin") != nil),
      object.has("topOrigin") == (object.string("topOrigin") != nil)
    else { throw EnclaveError.malformedPasskey("a member of its client data is missing or malformed") }
    (self.type, self.origin) = (type, origin)
    hash = try HashAlgorithm.sha256.hash(bytes)
    challenge = try object.bytes("challenge")
    topOrigin = object.string("topOrigin")
    isCrossOrigin = object.bool("crossOrigin") == true || topOrigin != nil
  }
}

/// What the authenticator itself says (6.1).
struct AuthenticatorData {
  struct Flags: OptionSet {
    let rawValue: UInt8

    static let present: Flags = Flags(rawValue: 1 << 0)
    static let verified: Flags = Flags(rawValue: 1 << 2)
    static let backupEligible: Flags = Flags(rawValue: 1 << 3)
    static let backedUp: Flags = Flags(rawValue: 1 << 4)
    static let attested: Flags = Flags(rawValue: 1 << 6)
    static let extensions: Flags = Flags(rawValue: 1 << 7)
  }

  struct Attested {
    /// The AAGUID.
    let model: [UInt8]
    let id: [UInt8]
    let key: CredentialKey
  }

  let bytes: [UInt8]
  let relyingPartyHash: [UInt8]
  let flags: Flags
  let counter: UInt32
  private(set) var attested: Attested?

  fileprivate init(_ bytes: [UInt8]) throws {
    let malformed = EnclaveError.malformedPasskey("its authenticator data has the wrong length")
    var rest = bytes[...]
    func take(_ count: Int) throws -> ArraySlice<UInt8> {
      guard count <= rest.count else { throw malformed }
      defer { rest = rest.dropFirst(count) }
      return rest.prefix(count)
    }

    self.bytes = bytes
    relyingPartyHash = Array(try take(32))
    flags = Flags(rawValue: try take(1).first ?? 0)
    counter = Fields.number(try take(4))
    if flags.contains(.attested) {
      let model = Array(try take(16))
      let id = Array(try take(Int(Fields.number(take(2)))))
      let start = rest
      _ = try CBOR(taking: &rest)
      attested = Attested(model: model, id: id, key: try CredentialKey(Array(start.dropLast(rest.count))))
    }
    // No extension is asked for, so whatever a token adds unasked is passed over.
    if flags.contains(.extensions), try CBOR(taking: &rest).pairs == nil { throw malformed }
    guard rest.isEmpty else { throw malformed }
  }
}

extension JSONObject {
  fileprivate func bytes(_ name: String) throws -> [UInt8] {
    guard let bytes = string(name).flatMap([UInt8].init(base64:)) else {
      throw EnclaveError.malformedPasskey("its member \"\(name)\" is missing, or is not base64url")
    }
    return bytes
  }
}

extension EnclaveError {
  static func malformedPasskey(_ fault: String) -> EnclaveError {
    EnclaveError(
      .malformedInput, "The passkey's response is malformed: \(fault).",
      hint: "Give the JSON of the browser's credential, as its toJSON() writes it.")
  }
}
