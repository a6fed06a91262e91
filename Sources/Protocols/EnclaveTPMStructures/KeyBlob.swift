package import CEnclaveMU

/// A key as it is kept outside the TPM: its public area, and its private area encrypted by its parent.
package struct KeyBlob: Hashable, Sendable {
  package let publicArea: PublicArea
  /// The marshalled TPM2B_PRIVATE.
  package let privateArea: [UInt8]

  package init(publicArea: PublicArea, privateArea: [UInt8]) throws {
    self.publicArea = publicArea
    self.privateArea = privateArea
    _ = try privateFields()
  }

  package init(publicArea: PublicArea, privateFields: TPM2B_PRIVATE) throws {
    self.publicArea = publicArea
    privateArea = try Wire.encode(privateFields, Tss2_MU_TPM2B_PRIVATE_Marshal)
  }

  package func privateFields() throws -> TPM2B_PRIVATE {
    try Wire.decode(privateArea, as: TPM2B_PRIVATE(), Tss2_MU_TPM2B_PRIVATE_Unmarshal)
  }
}
