import EnclaveSystem
import EnclaveTPMDriver

extension Enclave {
  /// What the TPM says about itself.
  public struct Status: Sendable {
    /// The maker's short name, such as `IFX` or `AMD`.
    public let manufacturer: String
    /// The maker's version of its firmware.
    public let firmwareVersion: String
    /// Whether the TPM is a program and not a chip.
    public let isSoftware: Bool
    /// Whether an owner password is set, which making the first key may then need.
    public let hasOwnerPassword: Bool
    /// The handle of the parent that new keys would get, if one is stored already.
    package let storageParent: UInt32?
  }

  /// Asks the TPM about itself, and changes nothing. Throws if it cannot hold P-256 keys.
  public func status() async throws -> Status {
    try await BlockingPool.run { try blocking.status() }
  }
}

extension Enclave.Blocking {
  /// Asks the TPM about itself, and changes nothing. Throws if it cannot hold P-256 keys.
  public func status() throws -> Enclave.Status {
    try enclave.withTPM { tpm in
      try tpm.requireP256()
      let identity = try tpm.identity()
      return Enclave.Status(
        manufacturer: identity.manufacturer, firmwareVersion: identity.firmwareVersion, isSoftware: identity.isSoftware,
        hasOwnerPassword: try tpm.state().hasOwnerPassword,
        storageParent: try StorageParent.candidates(among: tpm.handles(.persistent), in: tpm).first?.handle)
    }
  }
}

extension TPM {
  func requireP256() throws {
    guard try supportsP256() else {
      throw EnclaveError(
        .unavailable, "The TPM at \(address) does not support the P-256 curve.",
        hint: "A firmware update may add it. Otherwise use another machine.")
    }
  }
}
