package import CEnclaveMU
import EnclaveCrypto

/// The public half of an NV index.
package struct NVArea: Hashable, Sendable {
  private static let written: UInt32 = 1 << 29

  /// The marshalled TPM2B_NV_PUBLIC.
  package let bytes: [UInt8]
  /// The Name, which changes when the index is first written.
  package let name: [UInt8]
  package let fields: TPMS_NV_PUBLIC

  /// Another's index may be named with a hash that we lack, such as SM3. Then its Name is what the TPM `reported`.
  package init(_ fields: TPMS_NV_PUBLIC, reported: [UInt8] = []) throws {
    self.fields = fields
    bytes = try Wire.encode(TPM2B_NV_PUBLIC(size: 0, nvPublic: fields), Tss2_MU_TPM2B_NV_PUBLIC_Marshal)
    if let hash = HashAlgorithm(tpmIdentifier: fields.nameAlg) {
      name = try Wire.encode(fields.nameAlg) + hash.hash(bytes.dropFirst(2))
    } else {
      name = reported
    }
  }

  /// An index as it is once written.
  init(handle: UInt32, attributes: UInt32, policy: Policy, size: UInt16) throws {
    try self.init(
      TPMS_NV_PUBLIC(
        nvIndex: handle, nameAlg: TPM2_ALG_SHA256, attributes: attributes | Self.written,
        authPolicy: TPM2B_DIGEST(policy.digest), dataSize: size))
  }

  package var handle: UInt32 { fields.nvIndex }

  package var size: Int { Int(fields.dataSize) }

  package var isWritten: Bool { fields.attributes & Self.written != 0 }

  /// AUTHREAD and NO_DA: trying the empty password on it can cost nothing.
  package var isFreeToRead: Bool { fields.attributes & 0x0204_0000 == 0x0204_0000 }

  /// AUTHREAD without OWNERREAD: its own password is the only one that reads it.
  package var isReadByItselfAlone: Bool { fields.attributes & 0x0006_0000 == 0x0004_0000 }

  /// The same index before its first write.
  package func unwritten() throws -> NVArea {
    var fields = fields
    fields.attributes &= ~Self.written
    return try NVArea(fields)
  }

  package static func == (first: Self, second: Self) -> Bool { first.bytes == second.bytes }

  package func hash(into hasher: inout Hasher) { hasher.combine(bytes) }
}
