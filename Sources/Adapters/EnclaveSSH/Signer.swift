import EnclaveCoding
import TPMEnclave

/// Signs under a context for each request, so that no request waits for another's prompt or reuses its answer.
struct Signer: Sendable {
  private static let userAuthenticationRequest: UInt8 = 50
  private static let longestQuotation: Int = 32

  private let credentials: CredentialProvider
  private let reason: String?

  init(credentials: CredentialProvider, reason: String?) {
    self.credentials = credentials.neverResendingRefusedSecrets()
    self.reason = reason
  }

  func signature(for data: ArraySlice<UInt8>, by key: EnclaveKey) throws -> P256Signature {
    let context = AuthenticationContext(reason: reason ?? Self.purpose(of: data), credentials: credentials)
    return try key.blocking.signature(for: data, context: context)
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
