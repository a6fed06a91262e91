import TPMEnclave

extension SoftwareTPM {
  @TaskLocal private static var scoped: SoftwareTPM?

  /// The TPM that the `.softwareTPM` trait or `run` gave to this task.
  public static var current: SoftwareTPM {
    get throws {
      guard let scoped else {
        throw EnclaveError(
          .unavailable, "This task has no software TPM.",
          hint: "Give the test the .softwareTPM trait, or use SoftwareTPM.run. "
            + "Neither reaches a dispatch queue or a detached task: pass the TPM to those.")
      }
      return scoped
    }
  }

  /// Runs `body` with a new TPM, which is also ``current``, `Enclave.current` and the one behind `SecureEnclave`.
  /// The TPM is stopped when `body` returns or throws.
  public static func run<Result>(endorsementCertificate: Bool = false, _ body: (SoftwareTPM) throws -> Result) throws
    -> Result
  {
    let tpm = try SoftwareTPM(endorsementCertificate: endorsementCertificate)
    defer { tpm.stop() }
    return try $scoped.withValue(tpm) { try Enclave.$current.withValue(tpm.enclave) { try body(tpm) } }
  }

  /// The same for an asynchronous `body`, which stays on the caller's actor.
  public static func run<Result>(
    endorsementCertificate: Bool = false, isolation: isolated (any Actor)? = #isolation,
    _ body: (SoftwareTPM) async throws -> Result
  ) async throws -> Result {
    let tpm = try SoftwareTPM(endorsementCertificate: endorsementCertificate)
    defer { tpm.stop() }
    return try await $scoped.withValue(tpm) {
      try await Enclave.$current.withValue(tpm.enclave) { try await body(tpm) }
    }
  }
}
