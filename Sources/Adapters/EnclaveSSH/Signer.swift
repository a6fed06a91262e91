import EnclaveCoding
import EnclaveSystem
import TPMEnclave

/// Signs under a context for each request, so that no request waits for another's prompt or reuses its answer.
final class Signer: Sendable {
  private struct GivenSecrets {
    var keysInUse: Set<P256PublicKey> = []
    var refused: Set<CredentialRequest.Kind> = []
  }

  private static let userAuthenticationRequest: UInt8 = 50
  private static let longestQuotation: Int = 32

  private let credentials: CredentialProvider
  private let reason: String?
  private let secrets: Monitor<GivenSecrets> = Monitor(GivenSecrets())

  init(credentials: CredentialProvider, reason: String?) { (self.credentials, self.reason) = (credentials, reason) }

  func signature(for data: ArraySlice<UInt8>, by key: EnclaveKey) throws -> P256Signature {
    let context = AuthenticationContext(reason: reason ?? Self.purpose(of: data), credentials: credentials)
    func sign() throws -> P256Signature { try key.blocking.signature(for: data, context: context) }
    let needed: [CredentialRequest.Kind?] = [
      key.needsPassword ? .password : nil, key.pinnedIndices.map { _ in .passcode },
    ]
    let given = Set(needed.compactMap { $0 }.filter(isGiven))
    return try given.isEmpty ? sign() : failingOnlyOnce(key, given, sign)
  }

  /// A given secret that is wrong stays wrong, and clients that retry, or go on to the next key, would drive the TPM
  /// into lockout with it.
  private func failingOnlyOnce(
    _ key: EnclaveKey, _ given: Set<CredentialRequest.Kind>, _ sign: () throws -> P256Signature
  ) throws -> P256Signature {
    let mayTry = try secrets.waitUnlessCancelled(until: nil) { secrets -> Bool? in
      guard secrets.refused.isDisjoint(with: given) else { return false }
      return secrets.keysInUse.insert(key.publicKey).inserted ? true : nil
    }
    guard mayTry == true else {
      throw EnclaveError(
        .authenticationFailed, "The secret given for the key \"\(key.name ?? "")\" has failed, and is not tried again.",
        hint: "Restart the agent with the right one.")
    }
    defer { secrets.withLock { _ = $0.keysInUse.remove(key.publicKey) } }
    do { return try sign() } catch let error as EnclaveError
      where error.code == .authenticationFailed && error.tpmCode != nil
    {
      secrets.withLock { $0.refused.formUnion(given) }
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
