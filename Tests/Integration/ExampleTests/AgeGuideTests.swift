import EnclaveTestSupport
import EnclaveTesting
import Testing

@Suite struct AgeGuideTests {
  @Test(.needsModernAge, .softwareTPM) func theEncryptedConfigFileOpens() throws {
    let script = try Document("docs/age.md").blocks("sh").joined()
    let shell = try UserShell(environment: SoftwareTPM.current.environment)
    try #require(script.contains("age -d"))
    #expect(try shell(ModernAge.script(script)).succeeded().text == Document.promisedOutput(of: script))
  }
}
