import EnclaveTestSupport
import EnclaveTesting
import Foundation
import TPMEnclave
import Testing

let payload = Data("a payload".utf8)

enum Command {
  static let load: UInt32 = 0x157
  static let sign: UInt32 = 0x15D
  static let flush: UInt32 = 0x165
  static let startSession: UInt32 = 0x176
  static let ecdh: UInt32 = 0x154
  static let evictControl: UInt32 = 0x120
}

func bytes(_ hex: String) throws -> [UInt8] { try #require([UInt8](hex: hex)) }

func scalar(_ hex: String) throws -> [UInt8] { try bytes(String(repeating: "0", count: 64 - hex.count) + hex) }

/// Signs and decrypts, and checks both results.
func expectWorks(
  _ key: EnclaveKey, context: AuthenticationContext? = nil, sourceLocation: SourceLocation = #_sourceLocation
) throws {
  let signature = try key.blocking.signature(for: payload, context: context)
  #expect(key.publicKey.isValidSignature(signature, for: payload), sourceLocation: sourceLocation)
  let clear = try key.blocking.decrypt(key.publicKey.encrypt(payload), context: context)
  #expect(clear == payload, sourceLocation: sourceLocation)
}

func owner(_ password: String) -> AuthenticationContext {
  AuthenticationContext(credentials: .fixed(ownerPassword: SecretBytes(password)))
}

func password(_ password: String) -> AuthenticationContext {
  AuthenticationContext(credentials: .fixed(password: SecretBytes(password)))
}

extension SoftwareTPM {
  static let storageAttributes = "fixedtpm|fixedparent|sensitivedataorigin|userwithauth|restricted|decrypt"

  /// Runs tpm2-tools commands in a scratch folder, flushing after each as a resource manager would.
  @discardableResult
  func tools(in scratch: Scratch? = nil, _ commands: String...) throws -> String {
    let folder = try scratch ?? Scratch()
    let script = commands.map { "\($0) && tpm2_flushcontext -t" }.joined(separator: " && ")
    return try withExtendedLifetime(folder) {
      try EnclaveTestSupport.run(["sh", "-c", script], environment: environment, directory: folder.path).succeeded()
        .text
    }
  }

  func persistPrimary(_ options: String, at handle: String = "0x81000001") throws {
    try tools("tpm2_createprimary -Q -c p.ctx \(options)", "tpm2_evictcontrol -Q -c p.ctx \(handle)")
  }

  func failedTries() throws -> Int {
    let line = try tools("tpm2_getcap properties-variable").split(separator: "\n").first {
      $0.hasPrefix("TPM2_PT_LOCKOUT_COUNTER")
    }
    return try #require(line?.split(separator: "x").last.flatMap { Int($0, radix: 16) })
  }
}
