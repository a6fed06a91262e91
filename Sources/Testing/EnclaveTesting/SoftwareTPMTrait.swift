import Testing

/// Gives a test a ``SoftwareTPM`` of its own, as `SoftwareTPM.current`.
///
/// On a suite it gives one to each test. Each case of a parameterised test has its own too.
public struct SoftwareTPMTrait: TestTrait, SuiteTrait, TestScoping {
  let endorsementCertificate: Bool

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
    try await SoftwareTPM.run(endorsementCertificate: endorsementCertificate) { _ in try await function() }
  }
}

extension Trait where Self == SoftwareTPMTrait {
  /// Gives each test a new software TPM and an empty key store.
  public static var softwareTPM: SoftwareTPMTrait { softwareTPM(endorsementCertificate: false) }

  /// Gives each test a new software TPM, with or without endorsement certificates.
  public static func softwareTPM(endorsementCertificate: Bool) -> SoftwareTPMTrait {
    SoftwareTPMTrait(endorsementCertificate: endorsementCertificate)
  }
}
