package import CEnclaveMU
import EnclaveCrypto
import FoundationEssentials

/// A TPM2B structure: a 16-bit size, then a fixed array, which Swift imports as a tuple.
package protocol SizedBuffer {
  init()
  var size: UInt16 { get set }
}

extension SizedBuffer {
  package init(_ content: some ContiguousBytes) throws {
    self.init()
    try assign(content)
  }

  /// Fills the buffer in place, so that a secret leaves no copy behind.
  package mutating func assign(_ content: some ContiguousBytes) throws {
    try content.withUnsafeBytes { content in
      guard content.count <= MemoryLayout<Self>.size - 2, let length = UInt16(exactly: content.count) else {
        throw EnclaveError(.malformedInput, "A value of \(content.count) bytes is too long for the TPM.")
      }
      size = length
      withUnsafeMutableBytes(of: &self) { UnsafeMutableRawBufferPointer(rebasing: $0[2...]).copyMemory(from: content) }
    }
  }

  package var content: [UInt8] { withUnsafeBytes(of: self) { Array($0.dropFirst(2).prefix(Int(size))) } }
}

extension TPM2B_DIGEST: SizedBuffer {}
extension TPM2B_NAME: SizedBuffer {}
extension TPM2B_ECC_PARAMETER: SizedBuffer {}
extension TPM2B_PUBLIC_KEY_RSA: SizedBuffer {}
extension TPM2B_PRIVATE: SizedBuffer {}
extension TPM2B_MAX_NV_BUFFER: SizedBuffer {}
extension TPM2B_DATA: SizedBuffer {}
extension TPM2B_ATTEST: SizedBuffer {}
extension TPM2B_ID_OBJECT: SizedBuffer {}
extension TPM2B_ENCRYPTED_SECRET: SizedBuffer {}
