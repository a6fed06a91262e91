import EnclaveCoding
import EnclaveEnrollment

/// The site that passkeys are for, and what it demands of them.
public struct RelyingParty: Sendable {
  let id: String
  let origins: [String]
  let topOrigins: [String]
  let requiresVerification: Bool

  /// Describes a site. Never take any of this from a client's request.
  ///
  /// - Parameters:
  ///   - id: Its domain, such as `example.org`.
  ///   - origins: Where its pages are, such as `https://login.example.org`. Only responses need one.
  ///   - topOrigins: The sites that may show those pages in a frame. With none, a cross-origin response is refused.
  ///   - requiresVerification: Whether a touch is not enough, and the authenticator must check a PIN or a finger.
  public init(id: String, origins: [String], topOrigins: [String] = [], requiresVerification: Bool = false) throws {
    self.id = try PasskeyChallenge.relyingParty(id)
    self.origins = try origins.map(Self.origin)
    self.topOrigins = try topOrigins.map(Self.origin)
    self.requiresVerification = requiresVerification
  }

  /// As browsers write it. Apps have origins of other kinds, which are kept as they are.
  private static func origin(_ text: String) throws -> String {
    let (scheme, rest) = text.lowercased().cut(at: ":") ?? ("", "")
    let port = ["https": ":443", "http": ":80"][scheme]
    var host = rest.dropFirst(2).dropLast(rest.hasSuffix("/") ? 1 : 0)
    guard !scheme.isEmpty, text.utf8.count <= 2048,
      port == nil || (rest.hasPrefix("//") && !host.isEmpty && !host.contains("/"))
    else {
      throw EnclaveError(.invalidArgument, "An origin is a scheme and a host with no path, as in https://example.org.")
    }
    guard let port else { return text }
    if host.hasSuffix(port) { host = host.dropLast(port.count) }
    return "\(scheme)://\(host)"
  }

  /// The steps that both procedures have (Web Authentication Level 3, 7.1 and 7.2), but for the challenge.
  func check(_ client: ClientData, _ authenticator: AuthenticatorData, type: String) throws {
    guard client.type == type else {
      throw Refusal.wrongType.error(
        "The passkey's response is not to \(type).", cause: .explained, hint: "Check which ceremony the page ran.")
    }
    guard origins.contains(where: { $0.utf8.elementsEqual(client.origin.utf8) }) else {
      throw Refusal.wrongOrigin.error("The passkey was used at another origin: \(client.origin.quoted(toBytes: 200)).")
    }
    guard !client.isCrossOrigin || (client.topOrigin.map(topOrigins.contains) ?? !topOrigins.isEmpty) else {
      throw Refusal.crossOrigin.error(
        "The passkey was used in a frame of another site.", hint: "If you expect that, name that site as a top origin.")
    }
    guard try authenticator.relyingPartyHash == HashAlgorithm.sha256.hash(Array(id.utf8)) else {
      throw Refusal.wrongRelyingParty.error("The passkey was not used for \(id).")
    }
    guard authenticator.flags.contains(.present) else {
      throw Refusal.userNotPresent.error("Nobody touched the passkey.")
    }
    if requiresVerification { try authenticator.requireVerified() }
    guard authenticator.flags.contains(.backupEligible) || !authenticator.flags.contains(.backedUp) else {
      throw Refusal.backupState.error("The passkey says that it is backed up, and that it cannot be.")
    }
  }
}

extension AuthenticatorData {
  func requireVerified() throws {
    guard flags.contains(.verified) else {
      throw Refusal.userNotVerified.error(
        "The passkey checked no PIN and no finger.", hint: "Give the authenticator a PIN, or use another.")
    }
  }
}
