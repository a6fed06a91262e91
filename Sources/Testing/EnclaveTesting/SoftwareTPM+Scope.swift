import TPMEnclave
import Testing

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
    try await SoftwareTPM(endorsementCertificate: endorsementCertificate).runAsCurrent(body)
  }

  fileprivate func runAsCurrent<Result>(
    isolation: isolated (any Actor)? = #isolation, _ body: (SoftwareTPM) async throws -> Result
  ) async throws -> Result {
    defer { stop() }
    return try await Self.$scoped.withValue(self) {
      try await Enclave.$current.withValue(enclave) { try await body(self) }
    }
  }
}

/// Gives a test a ``SoftwareTPM`` of its own, as `SoftwareTPM.current`.
///
/// On a suite it gives one to each test. Each case of a parameterised test has its own too.
public struct SoftwareTPMTrait: TestTrait, SuiteTrait, TestScoping {
  private let start: @Sendable () throws -> SoftwareTPM

  package init(starting start: @escaping @Sendable () throws -> SoftwareTPM) { self.start = start }

  /// True, so that the trait reaches every test of a suite.
  public var isRecursive: Bool { true }

  /// Provides a scope for test cases alone. Where a suite and its test both have the trait, the nearer one counts.
  public func scopeProvider(for test: Test, testCase: Test.Case?) -> SoftwareTPMTrait? {
    testCase == nil ? nil : self
  }

  /// Runs one test case with its TPM. The testing library calls this.
  public func provideScope(
    for test: Test, testCase: Test.Case?, performing function: @Sendable () async throws -> Void
  ) async throws {
    try await start().runAsCurrent { _ in try await function() }
  }
}

extension Trait where Self == SoftwareTPMTrait {
  /// Gives each test a new software TPM and an empty key store.
  public static var softwareTPM: SoftwareTPMTrait { softwareTPM(endorsementCertificate: false) }

  /// Gives each test a new software TPM, with or without endorsement certificates.
  public static func softwareTPM(endorsementCertificate: Bool) -> SoftwareTPMTrait {
    SoftwareTPMTrait { try SoftwareTPM(endorsementCertificate: endorsementCertificate) }
  }
}
