import EnclaveTestSupport
import Testing

/// Runs each script in scenarios/TOPIC, as client and server at once.
struct ScenarioTests {
  /// A script shares a certified TPM, unless it has the line `# TPM: its own`, or `# TPM: LAYOUT` for peer/maker.py.
  @Test(arguments: try Scenario.all()) func passes(scenario: Scenario) throws {
    switch scenario.setting("TPM") {
    case nil: try scenario.run(on: .enrolling())
    case "its own": try scenario.run(on: .onItsOwnTPM())
    case let layout?: try scenario.run(on: .made(layout))
    }
  }
}
