import EnclaveCoding
import EnclaveEnrollment
import EnclaveTokenDriver
import FoundationEssentials

/// A FIDO2 token, such as a YubiKey, that is plugged in when it is needed. Using one loads libfido2.
public struct SecurityKey: Sendable {
  /// All that it takes, with the token, to get one secret again. None of it is secret itself.
  package struct SecretName: Hashable, Sendable {
    package static let saltLength: Int = 32
    package static let longestCredential: Int = 1023

    package let credential: [UInt8]
    package let salt: [UInt8]
    /// A token gives another secret once it has checked its PIN.
    package let usesPIN: Bool

    package init(credential: [UInt8], salt: [UInt8], usesPIN: Bool) {
      self.credential = credential
      self.salt = salt
      self.usesPIN = usesPIN
    }
  }

  /// No site can ask a browser for this, since the domain is reserved.
  private static let secretsRelyingParty: String = "wallet.enclave.invalid"

  private let pin: @Sendable () throws -> SecretBytes
  private let onTouchNeeded: @Sendable () -> Void

  /// Touches nothing yet. Both closures may block.
  ///
  /// - Parameters:
  ///   - pin: Gives the token's PIN. It is called only where one is needed, and at most once for an operation.
  ///   - onTouchNeeded: Called whenever the token is about to wait for a touch.
  public init(pin: @escaping @Sendable () throws -> SecretBytes, onTouchNeeded: @escaping @Sendable () -> Void = {}) {
    self.pin = pin
    self.onTouchNeeded = onTouchNeeded
  }

  /// Has a passkey on the token answer the challenge that an enrollment request or a signed request gives you. It blocks
  /// until the token is touched, and uses its PIN if it has one.
  ///
  /// - Parameters:
  ///   - challenge: What to sign.
  ///   - relyingParty: The domain that the passkey was registered for. Never take it from the server's own answer.
  ///   - credentialIDs: The passkeys that will do. A token that keeps just one for that domain needs none.
  /// - Returns: JSON, as a browser would give.
  public func assertion(for challenge: Data, relyingParty: String, credentialIDs: [Data] = []) throws -> Data {
    let relyingParty = try PasskeyChallenge.relyingParty(relyingParty)
    let token: Token
    var credential: [UInt8]?
    if credentialIDs.isEmpty {
      token = try Self.onlyToken()
    } else {
      (token, credential) = try Self.holder(among: credentialIDs.map(Array.init), of: relyingParty) { $0 }
    }
    let client: JSON = [
      "type": .string("webauthn.get"), "challenge": .base64url(challenge),
      "origin": .string(PasskeyChallenge.ownOrigin),
    ]
    let (clientData, pin) = (Array(client.text.utf8), token.hasPIN ? try pin() : nil)
    onTouchNeeded()
    let assertion = try token.assertion(
      to: relyingParty, hash: HashAlgorithm.sha256.hash(clientData), credential: credential, pin: pin)
    let response: JSON = [
      "id": .base64url(assertion.credential), "type": .string("public-key"),
      "response": [
        "clientDataJSON": .base64url(clientData), "authenticatorData": .base64url(assertion.authenticatorData),
        "signature": .base64url(assertion.signature),
      ],
    ]
    return Data(response.text.utf8)
  }

  /// 32 bytes that only this token can give again. It takes two touches.
  package func makeSecret() throws -> (name: SecretName, secret: SecretBytes) {
    let token = try Self.onlyToken()
    let pin = token.hasPIN ? try pin() : nil
    onTouchNeeded()
    let name = try SecretName(
      credential: token.makeCredential(for: Self.secretsRelyingParty, pin: pin),
      salt: randomBytes(count: SecretName.saltLength),
      usesPIN: pin != nil)
    guard (1...SecretName.longestCredential).contains(name.credential.count) else { throw Token.lacksSecrets }
    return (name, try secret(name, from: token, pin: pin))
  }

  /// The first of them that a token which is plugged in can give. No other token is sent the PIN.
  package func secret(among names: [SecretName]) throws -> (name: SecretName, secret: SecretBytes) {
    let (token, name) = try Self.holder(among: names, of: Self.secretsRelyingParty, credential: \.credential)
    return (name, try secret(name, from: token, pin: name.usesPIN ? pin() : nil))
  }

  private func secret(_ name: SecretName, from token: Token, pin: SecretBytes?) throws -> SecretBytes {
    onTouchNeeded()
    let assertion = try token.assertion(
      to: Self.secretsRelyingParty, hash: randomBytes(count: 32), credential: name.credential, salt: name.salt, pin: pin
    )
    guard assertion.secret.count == 32 else { throw Token.lacksSecrets }
    guard assertion.isVerified == name.usesPIN else {
      throw EnclaveError(
        .policyNotMet, "The security key did not verify its user as it was asked to, and so gives another secret.",
        hint: "Check its always-verify setting.")
    }
    return assertion.secret
  }

  private static func onlyToken() throws -> Token {
    let tokens = try Token.all()
    guard let token = tokens.first, tokens.count == 1 else {
      throw EnclaveError(.invalidArgument, "Several security keys are plugged in.", hint: "Leave only the one to use.")
    }
    return token
  }

  private static func holder<Name>(among names: [Name], of relyingParty: String, credential: (Name) -> [UInt8]) throws
    -> (Token, Name)
  {
    var fault: (any Error)?
    for token in try Token.all() {
      do {
        if let name = try names.first(where: { try token.holds(credential($0), of: relyingParty) }) {
          return (token, name)
        }
      } catch {
        fault = error
      }
    }
    throw fault
      ?? EnclaveError(
        .verificationFailed, "The security key that is plugged in is not the right one, or has been reset.",
        hint: "Plug in the one that was added.")
  }
}
