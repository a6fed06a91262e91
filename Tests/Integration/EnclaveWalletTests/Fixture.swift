import EnclaveAge
import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import EnclaveWallet
import Foundation
import Testing

let seed = Data("abandon ability able about above absent".utf8)

/// A TPM, a folder, and a user who answers every prompt.
final class Fixture: Sendable {
  let tpm: SoftwareTPM
  let scratch: Scratch
  private let asked = Monitor<[CredentialRequest]>([])

  init() throws { (tpm, scratch) = (try SoftwareTPM.current, try Scratch()) }

  var user: AuthenticationContext {
    AuthenticationContext(
      credentials: .closure { request in
        self.asked.withLock { $0.append(request) }
        return SecretBytes("a \(request.kind)")
      })
  }

  /// What was asked since the last call.
  func takeRequests() -> [CredentialRequest] {
    asked.withLock { asked in
      defer { asked = [] }
      return asked
    }
  }

  func wallet(_ name: String = "wallet", on enclave: Enclave? = nil, expecting key: String? = nil) -> Wallet {
    Wallet(path: scratch.file(name), enclave: enclave ?? tpm.enclave, expectedKey: key)
  }

  @discardableResult
  func create(_ contents: Data = seed, _ accessControl: AccessControl = .privateKeyUsage, as name: String = "wallet")
    throws -> Wallet.Info
  {
    try wallet(name).blocking.create(
      .data(contents), accessControl: accessControl, recovery: .newKey(savedTo: scratch.file("\(name).key")),
      context: user)
  }

  func recoveryKey(_ name: String = "wallet.key") throws -> Wallet.RescueSecret {
    try .recoveryKey(SecretBytes(scratch.read(name)))
  }

  func identity() throws -> X25519Identity {
    try #require(X25519Identity.all(in: SecretBytes(scratch.read("wallet.key"))).first)
  }

  func stanzas(_ name: String = "wallet") throws -> [AgeStanza] {
    let file = try FileDescriptor.open(scratch.file(name))
    defer { file.close() }
    return try AgeReader(file.read).stanzas
  }

  /// The code with which `open` refuses these bytes, having released nothing.
  func refusal(of bytes: Data, sourceLocation: SourceLocation = #_sourceLocation) throws -> EnclaveError.Code? {
    try bytes.write(to: URL(filePath: scratch.file("changed")))
    let error = #expect(throws: EnclaveError.self, sourceLocation: sourceLocation) {
      try wallet("changed").blocking.open(to: scratch.file("released"), context: user)
    }
    #expect(try !Files.exists(scratch.file("released")), sourceLocation: sourceLocation)
    return error?.code
  }
}
