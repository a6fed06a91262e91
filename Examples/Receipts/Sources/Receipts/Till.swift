import FoundationEssentials
import TPMEnclave

/// Issues receipts that no other machine can, not even one with a copy of this machine's disk.
public struct Till: Sendable {
  private let key: EnclaveKey

  /// Opens the till's key, and makes it on the first run. A program passes `Enclave.open()`; a test, `tpm.enclave`.
  public init(enclave: Enclave) async throws {
    key = try await enclave.keys.createIfMissing("till", usage: .sign)
  }

  /// The key to hand to whoever checks receipts.
  public var publicKey: P256PublicKey { key.publicKey }

  /// Signs `text` in the TPM.
  public func issue(_ text: String) async throws -> Receipt {
    Receipt(text: text, signature: try await key.signature(for: Data(text.utf8)).derRepresentation)
  }
}
