import EnclaveTestSupport
import Testing

/// These are not scenarios, so that a sanitized run, which no cap would fit, can skip them by name.
struct ShortMemoryTests {
  @Test func everyCapGivesAResultOrAnError() throws { try Workbench().ok(part("short_memory.py")) }

  @Test func theErrorTakesTheUsualForm() throws { try Workbench().ok(part("short-memory-report.sh")) }
}
