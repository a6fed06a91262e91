internal import CEnclaveCrypto
internal import CEnclavePKI
import EnclaveCrypto
import FoundationEssentials

/// The content of a `TSS2 PRIVATE KEY` block: a key that only its TPM can load.
package struct TSS2Key: Sendable, Equatable {
  package static let pemLabel: String = PEMBlock.tpmKeyLabel
  /// As a parent, it stands for the primary key of the standard template.
  package static let ownerHierarchy: UInt32 = 0x4000_0001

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
    var reading = der.withUnsafeBytes { enclave_tss2_read(EnclaveBytes($0), &publicArea, &privateArea) }
    // tpm2-tss-engine wrote 0 for the owner hierarchy until 2020, and it and tpm2-openssl still read it so.
    if reading.parent == 0 { reading.parent = Self.ownerHierarchy }
    try Self.requireLoadable(reading)
    self.init(
      emptyAuth: reading.empty_auth, parent: reading.parent, publicArea: Array(publicArea.prefix(reading.public_count)),
      privateArea: Array(privateArea.prefix(reading.private_count)))
  }

  /// Reads DER as it is, or as a variable holds it. Nil if the input is not DER.
  package init?(unarmored input: Data) throws {
    let derSequence: UInt8 = 0x30
    let key: TSS2Key? = try InputText(input).unwrapping {
      $0.bytes.first == derSequence ? try TSS2Key(der: Array($0.bytes)) : nil
    }
    guard let key else { return nil }
    self = key
  }

  /// Names the blocks that TPM engines wrote before this one, unless there is also a key that can be read.
  package static func refuseOlderFormats(among blocks: [PEMBlock]) throws {
    let labels = blocks.map(\.label)
    let olderLabels = ["TSS KEY BLOB", "TSS2 KEY BLOB"]
    guard !labels.contains(pemLabel), let older = labels.first(where: olderLabels.contains) else { return }
    throw EnclaveError(
      .malformedInput, "The \(older) block is in an older format than \(pemLabel), which is not supported.",
      hint: "Use it with the tool that made it.")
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
