internal import CEnclaveCrypto
internal import CEnclavePKI
import EnclaveCrypto

/// The content of a `TSS2 PRIVATE KEY` block: a key that only its TPM can load.
package struct TSS2Key: Sendable, Equatable {
  package static let pemLabel: String = PEMBlock.tpmKeyLabel

  /// Whether the key has no password.
  package let emptyAuth: Bool
  package let parent: UInt32
  /// A `TPM2B_PUBLIC`, with its size.
  package let publicArea: [UInt8]
  /// A `TPM2B_PRIVATE`, with its size.
  package let privateArea: [UInt8]

  package init(emptyAuth: Bool, parent: UInt32, publicArea: [UInt8], privateArea: [UInt8]) {
    self.emptyAuth = emptyAuth
    self.parent = parent
    self.publicArea = publicArea
    self.privateArea = privateArea
  }

  package init(der: [UInt8]) throws {
    var publicArea = [UInt8](repeating: 0, count: der.count)
    var privateArea = publicArea
    let reading = der.withUnsafeBytes { enclave_tss2_read(EnclaveBytes($0), &publicArea, &privateArea) }
    try Self.requireLoadable(reading)
    self.init(
      emptyAuth: reading.empty_auth, parent: reading.parent, publicArea: Array(publicArea.prefix(reading.public_count)),
      privateArea: Array(privateArea.prefix(reading.private_count)))
  }

  /// Writes `emptyAuth` even when it is false, since tpm2-openssl 1.1 takes its absence for true.
  package func der() throws -> [UInt8] {
    let capacity = publicArea.count + privateArea.count + 64
    var der = [UInt8](repeating: 0, count: capacity)
    let count = publicArea.withUnsafeBytes { publicArea in
      privateArea.withUnsafeBytes {
        enclave_tss2_write(emptyAuth, parent, EnclaveBytes(publicArea), EnclaveBytes($0), &der, capacity)
      }
    }
    try require(count > 0, to: "encode a key file")
    return Array(der.prefix(count))
  }

  private static func requireLoadable(_ reading: EnclaveTSS2Reading) throws {
    func refusal(_ cause: String, _ hint: String = "Use it with the tool that made it.") -> EnclaveError {
      EnclaveError(.malformedInput, "The \(pemLabel) block \(cause).", hint: hint)
    }
    switch reading.kind {
    case .malformed:
      throw refusal("is damaged: it does not have the structure of a TPM key", "Restore the file from a backup.")
    case .sealed:
      throw refusal("holds sealed data, not a key", "Unseal it with the tool that made it.")
    case .importable:
      throw refusal("holds an importable key, which no TPM has taken in yet", "Import it with the tool that made it.")
    case .policy:
      throw refusal("holds a key with another tool's policy, which is not supported")
    case .otherType:
      throw refusal("is of an unknown type")
    case .loadable:
      // The flag matters only when the parent is a hierarchy, and so has to be derived from a template.
      if reading.rsa_parent, reading.parent >> 24 == 0x40 {
        throw refusal("holds a key whose parent is a temporary RSA key, which is not supported")
      }
    }
  }
}
