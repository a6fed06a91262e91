import EnclaveSystem
import FoundationEssentials
import TPMEnclave

/// Signs under a context for each request, so that no request waits for another's prompt or reuses its answer.
final class Signer: Sendable {
  private enum Standing {
    case inUse, refused
  }

  private static let userAuthenticationRequest: UInt8 = 50
  private static let longestQuotation: Int = 32

  private let credentials: CredentialProvider
  private let reason: String?
  /// Of the keys whose secret was given in advance.
  private let standings: Monitor<[P256PublicKey: Standing]> = Monitor([:])

  init(credentials: CredentialProvider, reason: String?) { (self.credentials, self.reason) = (credentials, reason) }

  func signature(for data: ArraySlice<UInt8>, by key: EnclaveKey) throws -> P256Signature {
    let context = AuthenticationContext(reason: reason ?? Self.purpose(of: data), credentials: credentials)
    func sign() throws -> P256Signature { try key.blocking.signature(for: data, context: context) }
    let hasGivenSecret = (key.needsPassword && isGiven(.password)) || (key.pinnedIndices != nil && isGiven(.passcode))
    return try hasGivenSecret ? failingOnlyOnce(key, sign) : sign()
  }

  /// A given secret that is wrong stays wrong, and clients that retry would drive the TPM into lockout with it.
  private func failingOnlyOnce(_ key: EnclaveKey, _ sign: () throws -> P256Signature) throws -> P256Signature {
    let mayTry = try standings.waitUnlessCancelled(until: nil) { standings -> Bool? in
      if let standing = standings[key.publicKey] { return standing == .refused ? false : nil }
      standings[key.publicKey] = .inUse
      return true
    }
    guard mayTry == true else {
      throw EnclaveError(
        .authenticationFailed, "The key \"\(key.name ?? "")\" failed with the given secret, which is not tried again.",
        hint: "Restart the agent with the right one.")
    }
    var standing: Standing?
    defer { standings.withLock { $0[key.publicKey] = standing } }
    do { return try sign() } catch let error as EnclaveError where error.code == .authenticationFailed {
      standing = .refused
      throw error
    }
  }

  private func isGiven(_ kind: CredentialRequest.Kind) -> Bool {
    credentials.known(CredentialRequest(kind, isNew: false, message: "", reason: nil)) != nil
  }

  /// Read from the very bytes that get signed: a login (RFC 4252, 7), or the format of `ssh-keygen -Y sign`.
  private static func purpose(of data: ArraySlice<UInt8>) -> String {
    func quoted(_ text: ArraySlice<UInt8>) -> String {
      let shown = String(decoding: text.prefix(longestQuotation), as: UTF8.self).printable
      return "\"\(shown)\(text.count > longestQuotation ? "..." : "")\""
    }
    var (file, login) = (WireReader(data), WireReader(data))
    if file.bytes(6)?.elementsEqual("SSHSIG".utf8) == true, let namespace = file.string() {
      return "An SSH signature for \(quoted(namespace))"
    }
    if login.string() != nil, login.byte() == userAuthenticationRequest, let user = login.string() {
      return "An SSH login as \(quoted(user))"
    }
    return "A request to the SSH agent"
  }
}
