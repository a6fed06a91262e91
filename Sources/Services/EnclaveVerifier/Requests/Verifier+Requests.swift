import EnclaveCoding
import EnclaveEnrollment
import EnclavePKI
import FoundationEssentials

extension Verifier {
  /// How long after its signed time a request is accepted, and how far ahead a client's clock may be, in seconds.
  static let window: (after: Int64, before: Int64) = (300, 60)

  /// Accepts a signed request once, from a minute before its signed time until five minutes after.
  ///
  /// - Parameters:
  ///   - request: The JSON Web Signature that the client sent.
  ///   - audience: The name by which clients know this server, or this endpoint.
  ///   - requiringOTP: Whether it must carry an OTP. One that it carries is checked and spent in any case.
  /// - Returns: The payload, and who sent it.
  public func check(_ request: Data, audience: String, requiringOTP: Bool = false) async throws -> VerifiedRequest {
    try await check(request, audience: audience, requiring: requiringOTP ? .otp : nil)
  }

  /// The same, where a passkey's assertion will do as well as an OTP. Whichever it carries is checked in any case.
  ///
  /// - Parameters:
  ///   - request: The JSON Web Signature that the client sent.
  ///   - audience: The name by which clients know this server, or this endpoint.
  ///   - requiringSecondFactor: Whether it must carry one of the two.
  ///   - requiringVerification: Whether it must carry the assertion of a passkey that checked a PIN or a finger.
  /// - Returns: The payload, and who sent it.
  public func check(_ request: Data, audience: String, requiringSecondFactor: Bool, requiringVerification: Bool = false)
    async throws -> VerifiedRequest
  {
    let factor: SecondFactor? = requiringVerification ? .verifiedPasskey : requiringSecondFactor ? .either : nil
    return try await check(request, audience: audience, requiring: factor)
  }

  static let unknownKey: EnclaveError = Refusal.unknownKey.error("The key is not enrolled.", hint: "Enrol it first.")

  private enum SecondFactor { case otp, either, verifiedPasskey }

  private func check(_ request: Data, audience: String, requiring factor: SecondFactor?) async throws -> VerifiedRequest
  {
    let audience = try Audience(audience)
    let (signed, header) = try Self.read(request)
    let assertion = try header.passkey.map(AssertionResponse.init(parsing:))
    try await prune()
    guard let id = signed.header.string("kid"), Enrollment.isID(id) else { throw Self.unknownKey }
    // By its id and not by a hash of it all, since every ECDSA signature has two valid forms.
    let seen = try "\(id)/\(HashAlgorithm.sha256.hash(Array(header.id.utf8)).hex)"
    let likely = [Enrollment.key(id), PruningMark.key(PruningMark.name), PrunedSpans.key(id), SeenRequest.key(seen)]
    return try await Transaction.run(on: storage, likely: likely) { transaction in
      // The key comes from the registry alone, whatever else the header offers.
      guard let enrollment = try await transaction.get(Enrollment.self, id) else { throw Self.unknownKey }
      guard signed.isSigned(by: enrollment.publicKey) else {
        throw Refusal.badSignature.error("The request was changed, or its key did not sign it.")
      }
      guard header.audience == audience else {
        throw Refusal.wrongAudience.error("The request was made for another audience.", hint: Audience.mismatchHint)
      }
      let time = now()
      try enrollment.requireActive(at: time)
      try await transaction.recordOnce(header, as: seen, underKey: id, at: time)
      if let otp = header.otp {
        _ = try await transaction.spend(otp, of: enrollment.candidate.account, under: registryKey)
      } else if factor == .otp {
        throw Refusal.otpMissing.error("The request carries no OTP.", hint: "Sign it again, with one.")
      }
      if let assertion {
        let expected = try PasskeyChallenge.approving(signed.payload, header, key: enrollment.publicKey)
        guard assertion.credential.client.challenge == expected else {
          throw Refusal.wrongChallenge.error("The passkey approved another request, or something else.")
        }
        let site = try await transaction.passkey(of: assertion).site(requiresVerification: factor == .verifiedPasskey)
        _ = try await transaction.accept(assertion, of: enrollment.candidate.account, at: site)
      } else if factor == .verifiedPasskey || (factor == .either && header.otp == nil) {
        throw Refusal.secondFactorMissing.error(
          "The request carries no \(factor == .either ? "OTP and no " : "")passkey's assertion.",
          hint: "Sign it again, with one.")
      }
      return VerifiedRequest(
        payload: signed.payload, enrollment: enrollment, id: header.id, signed: Date(seconds: header.time),
        hasOTP: header.otp != nil, hasPasskey: assertion != nil)
    }
  }

  private static func read(_ request: Data) throws -> (JSONWebSignature, RequestHeader) {
    let subject = "the signed request"
    guard request.count <= RequestHeader.maximumRequestLength else { throw RequestHeader.payloadTooLarge }
    let signed = try namingFaults(in: subject) { try JSONWebSignature(parsing: request) }
    guard signed.payload.count <= RequestHeader.maximumPayloadLength else { throw RequestHeader.payloadTooLarge }
    let hint = "Have the client sign it as a request."
    guard signed.header.string("alg") == JSONWebSignature.algorithm else {
      throw Refusal.wrongAlgorithm.error("The request is not signed with ES256.", hint: hint)
    }
    guard signed.header.string("typ") == RequestHeader.type else {
      throw Refusal.wrongType.error("What was signed is not a request.", hint: hint)
    }
    return (signed, try namingFaults(in: subject) { try RequestHeader(signed.header) })
  }
}

extension Transaction {
  fileprivate mutating func recordOnce(_ header: RequestHeader, as name: String, underKey id: String, at time: Date)
    async throws
  {
    let hint = "Sign it again, and check both clocks."
    guard header.time >= time.seconds - Verifier.window.after else {
      throw Refusal.stale.error("The request was signed too long ago.", hint: hint)
    }
    guard header.time <= time.seconds + Verifier.window.before else {
      throw Refusal.fromTheFuture.error("The request was signed at a time that has not come yet.", hint: hint)
    }
    try await requireNotPruned(header.time, underKey: id)
    guard try await get(SeenRequest.self, name) == nil else {
      throw Refusal.replayed.error("The request has been accepted before.", hint: "Sign each request afresh.")
    }
    try put(SeenRequest(time: header.time), name)
  }
}

/// A signed request that has been accepted, and will not be again.
public struct VerifiedRequest: Sendable {
  /// What was signed.
  public let payload: Data
  /// The key that signed it, and its account.
  public let enrollment: Enrollment
  /// The client's unique name for it.
  public let id: String
  /// When it was signed, by the client's clock.
  public let signed: Date
  /// Whether it carried a fresh OTP of the same account.
  public let hasOTP: Bool
  /// Whether a passkey of the same account approved this very request.
  public let hasPasskey: Bool
}
