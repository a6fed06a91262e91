import EnclaveTestSupport
import Testing

/// Runs each script in scenarios/TOPIC, with a new TPM and an empty home.
struct ScenarioTests {
  @Test(arguments: try Scenario.all())
  func passes(scenario: Scenario) throws { try scenario.run(on: Workbench()) }

  @Test(.needsModernAge, arguments: try Scenario.all(needing: .modernAge))
  func passesWithAge(scenario: Scenario) throws { try scenario.run(on: Workbench()) }

  @Test(.needsMounts, arguments: try Scenario.all(needing: .mounts))
  func passesWithMounts(scenario: Scenario) throws { try scenario.run(on: Workbench()) }

  @Test(.needsRoot, arguments: try Scenario.all(needing: .root))
  func passesAsRoot(scenario: Scenario) throws { try scenario.run(on: Workbench()) }

  /// A check that could not fail would leave every scenario that uses it empty.
  @Test(arguments: [
    "echo a | is b", "printf a | is a", "echo | is_empty", "echo a | has a b", "fails true", "refuses 1 -- true",
    "refuses 0 -- echo a", "refuses 1 a -- false", "rejects a false", "signs absent", "tpm_property ABSENT",
    "tpm2_createprimary -G ecc > /dev/null || exit 0; no_leftovers",
  ])
  func theLibrarysChecksCanFail(check: String) throws {
    #expect(try (1..<126).contains(Workbench().sh(check).status))
  }
}
