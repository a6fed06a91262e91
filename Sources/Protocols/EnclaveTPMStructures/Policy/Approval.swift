import EnclaveCrypto

/// What a signature for PolicySigned covers. Its fields have no length prefixes, so a signer must never let anyone
/// else choose their lengths: moving a byte from one to the next would turn one approval into a reusable one.
package struct Approval: Sendable {
  /// The policy session's nonceTPM, which makes the approval good for one use.
  package let nonce: [UInt8]
  /// The cpHash of the one command that is approved, or empty for any.
  package let commandDigest: [UInt8]
  package let reference: [UInt8]

  package init(nonce: [UInt8], commandDigest: [UInt8], reference: [UInt8]) throws {
    guard nonce.count == 32, [0, 32].contains(commandDigest.count), [0, 32].contains(reference.count) else {
      throw EnclaveError(.malformedInput, "An approval needs a nonce of 32 bytes.")
    }
    self.nonce = nonce
    self.commandDigest = commandDigest
    self.reference = reference
  }

  /// The digest to sign. The expiration is zero, so the TPM makes no ticket.
  package func digest() throws -> [UInt8] {
    try HashAlgorithm.sha256.hash(nonce + Wire.encode(UInt32(0)) + commandDigest + reference)
  }
}
